//! Reads one thing's readings in a range, from day blocks where they exist and from rows elsewhere.
//! The values are corrected, unless the scan's [`FieldFilter`] is raw.

use std::{collections::VecDeque, ops};

use fields::Corrector;
use futures_util::future::try_join_all;
use jiff::SignedDuration;
use series::{Day, Range, Reading, block, frame::Frame};
use shared::metrics::{Order, Row, RowReader, RowWarnings, ThingReadings};
use store::Result;

use crate::{
    FieldFilter, ROWS_PER_PAGE,
    digest_table::{DayContent, StoredDay, closed_days, stored_days},
};

/// For a range up to this long, the rows are cheaper to read than the whole day's block.
const MAX_RANGE_FROM_ROWS: SignedDuration = SignedDuration::from_hours(1);
const MAX_BLOCKS_PER_READ: usize = 1_024;
/// How many segments of rows have their first page read concurrently.
const CONCURRENT_ROW_READS: usize = 8;

/// A part of the range, with the source that it is read from.
enum Segment<'a> {
    /// Rows, and their next page if it was prefetched.
    Rows(RowReader<'a>, Option<Vec<Row>>),
    Block(Day, Vec<u8>),
    /// A frame, and its rows that have not been returned yet.
    Decoded(Frame, ops::Range<usize>),
}

/// The readings that one step of the scan returns.
enum Chunk {
    Rows(Vec<Reading>),
    /// A block or corrected rows, and the rows of it that are in the range.
    Frame(Frame, ops::Range<usize>),
}

/// A scan of one thing's readings in time order. It holds at most one page of blocks and a few
/// pages of rows in memory.
pub struct ReadingScan<'a> {
    thing_readings: &'a ThingReadings,
    fields: &'a FieldFilter,
    range: Range,
    order: Order,
    /// The segments to read next, in order.
    planned: VecDeque<Segment<'a>>,
    /// The part of the range whose blocks have not been looked up yet.
    unplanned: Range,
    /// How many blocks to ask for next. It starts small, because a reply may need only one.
    blocks_per_read: usize,
    row_warnings: RowWarnings,
    /// Set before the first read, if any selected value differs from the stored value.
    corrector: Option<Corrector<'a>>,
    has_started: bool,
}

impl<'a> ReadingScan<'a> {
    pub fn new(
        thing_readings: &'a ThingReadings,
        range: Range,
        order: Order,
        fields: &'a FieldFilter,
    ) -> Self {
        let range = range.intersection(thing_readings.tenancy());
        Self {
            thing_readings,
            fields,
            range,
            order,
            planned: VecDeque::new(),
            unplanned: range,
            blocks_per_read: 1,
            row_warnings: RowWarnings::of(thing_readings),
            corrector: None,
            has_started: false,
        }
    }

    /// For an oldest-first scan: the next frame, and the rows of it that are in the range. `None`
    /// at the end.
    pub async fn next_frame(&mut self) -> Result<Option<(Frame, ops::Range<usize>)>> {
        self.blocks_per_read = self.blocks_per_read.max(32);
        self.frame_of(ROWS_PER_PAGE).await
    }

    /// The next day's block, or about `want` rows. A frame is always oldest first, whatever the
    /// order of the scan.
    pub(crate) async fn frame_of(
        &mut self,
        want: usize,
    ) -> Result<Option<(Frame, ops::Range<usize>)>> {
        Ok(self
            .next_chunk(want)
            .await?
            .map(|next_chunk| match next_chunk {
                Chunk::Frame(frame, rows) => (frame, rows),
                Chunk::Rows(mut readings) => {
                    if self.order == Order::Desc {
                        readings.reverse();
                    }
                    let rows = 0..readings.len();
                    (readings.into_iter().collect(), rows)
                }
            }))
    }

    /// About `want` readings, including readings that have none of the selected fields. The list
    /// can be empty. Only `None` means the end.
    pub async fn next_readings(&mut self, want: usize) -> Result<Option<Vec<Reading>>> {
        let (frame, rows) = match self.next_chunk(want).await? {
            None => return Ok(None),
            Some(Chunk::Rows(readings)) => return Ok(Some(readings)),
            Some(Chunk::Frame(frame, rows)) => (frame, rows),
        };
        let count = rows.len().min(want + 1);
        let (readings, rest) = match self.order {
            Order::Asc => (
                frame.readings(rows.start..rows.start + count),
                rows.start + count..rows.end,
            ),
            Order::Desc => {
                let readings = frame
                    .readings(rows.end - count..rows.end)
                    .into_iter()
                    .rev()
                    .collect();
                (readings, rows.start..rows.end - count)
            }
        };
        if !rest.is_empty() {
            self.planned.push_front(Segment::Decoded(frame, rest));
        }
        Ok(Some(readings))
    }

    pub fn is_done(&self) -> bool {
        self.planned.is_empty() && self.unplanned.is_empty()
    }

    /// The warnings about the rows read so far. Blocks add none, because a day with such rows gets
    /// no block.
    pub fn row_warnings(&self) -> RowWarnings {
        self.row_warnings
    }

    /// [`Self::row_warnings`] as messages for a reply.
    pub fn warnings(&self) -> Vec<String> {
        crate::warnings::for_rows(self.row_warnings)
    }

    async fn next_chunk(&mut self, want: usize) -> Result<Option<Chunk>> {
        if !self.has_started && !self.is_done() {
            self.corrector = self.fields.corrector(self.thing_readings).await?;
            self.has_started = true;
        }
        loop {
            if want >= ROWS_PER_PAGE {
                self.read_ahead().await?;
            }
            match self.planned.pop_front() {
                None if self.unplanned.is_empty() => return Ok(None),
                None => self.plan().await?,
                Some(Segment::Decoded(frame, rows)) => return Ok(Some(Chunk::Frame(frame, rows))),
                Some(Segment::Block(day, bytes)) => {
                    let decoded = self.decode_block(day, &bytes);
                    self.planned.push_front(decoded);
                }
                Some(Segment::Rows(mut rows, prefetched)) => {
                    let page = if prefetched.is_some() {
                        prefetched
                    } else {
                        rows.next(want).await?
                    };
                    self.row_warnings += std::mem::take(&mut rows.warnings);
                    if !rows.is_done() {
                        self.planned.push_front(Segment::Rows(rows, None));
                    }
                    return Ok(Some(self.chunk_of_rows(page.unwrap_or_default())));
                }
            }
        }
    }

    /// Whether the field is selected, or a selected field is computed from it.
    fn needs(&self, field: &str) -> bool {
        let is_input = |corrector: &Corrector<'_>| corrector.is_input(field);
        self.fields.matches(field) || self.corrector.as_ref().is_some_and(is_input)
    }

    fn correct(&self, frame: &mut Frame) {
        if let Some(corrector) = &self.corrector {
            corrector.correct_frame(frame);
            frame.columns.retain(|name, _| self.fields.matches(name));
        }
    }

    fn chunk_of_rows(&self, page: Vec<Row>) -> Chunk {
        let mut readings = Vec::from_iter(page.into_iter().map(|row| row.reading));
        for reading in &mut readings {
            reading.fields.retain(|name, _| self.needs(name));
        }
        if self.corrector.is_none() {
            return Chunk::Rows(readings);
        }
        if self.order == Order::Desc {
            readings.reverse();
        }
        let rows = 0..readings.len();
        let mut frame = Frame::from_iter(readings);
        self.correct(&mut frame);
        Chunk::Frame(frame, rows)
    }

    /// Falls back to the day's rows if the block cannot be decoded.
    fn decode_block(&self, day: Day, bytes: &[u8]) -> Segment<'a> {
        match block::decode(bytes, day, |name| self.needs(name)) {
            Some(mut frame) => {
                self.correct(&mut frame);
                let rows = frame.rows_in(self.range);
                Segment::Decoded(frame, rows)
            }
            None => self.rows(day.range().intersection(self.range)),
        }
    }

    /// If the next segment needs a call, prefetches the following segments of rows at the same
    /// time.
    async fn read_ahead(&mut self) -> Result<()> {
        if !matches!(self.planned.front(), Some(Segment::Rows(_, None))) {
            return Ok(());
        }
        let row_segments = self
            .planned
            .iter_mut()
            .filter(|segment| matches!(segment, Segment::Rows(..)))
            .take(CONCURRENT_ROW_READS);
        let calls: Vec<_> = row_segments.map(Segment::fetch).collect();
        try_join_all(calls).await.map(drop)
    }

    fn rows(&self, range: Range) -> Segment<'a> {
        Segment::Rows(self.thing_readings.rows(range, self.order), None)
    }

    /// Splits the next part of the range into segments, with at most one lookup of blocks.
    async fn plan(&mut self) -> Result<()> {
        let whole = self.unplanned;
        let all_closed = closed_days(self.thing_readings);
        let closed = whole.intersection(all_closed);
        let open = whole.since(all_closed.to);
        let mut days = Vec::new();
        let mut rest = whole.since(whole.to);
        if closed.to.duration_since(closed.from) <= MAX_RANGE_FROM_ROWS {
            // No block is worth reading, so the whole range comes from rows.
        } else if self.order == Order::Desc && !open.is_empty() {
            // The open days come first, and may be all that the reply needs.
            rest = closed;
        } else {
            let page = stored_days(
                self.thing_readings,
                closed,
                self.order,
                self.blocks_per_read,
            )
            .await?;
            days = page.days;
            self.blocks_per_read = (self.blocks_per_read * 4).min(MAX_BLOCKS_PER_READ);
            if !page.remaining.is_empty() {
                rest = if self.order == Order::Asc {
                    whole.since(page.remaining.from)
                } else {
                    page.remaining
                };
            }
        }
        let part = match self.order {
            _ if rest.is_empty() => whole,
            Order::Asc => whole.before(rest.from),
            Order::Desc => whole.since(rest.to),
        };
        self.plan_days(days, part);
        self.unplanned = rest;
        Ok(())
    }

    /// Plans the blocks among `days`, and rows for the other parts of `left`.
    fn plan_days(&mut self, days: Vec<StoredDay>, mut left: Range) {
        let is_asc = self.order == Order::Asc;
        for stored in days {
            if let DayContent::Block(bytes) = stored.content {
                let earlier = left.before(stored.day.start());
                let later = left.since(stored.day.end());
                self.plan_rows(if is_asc { earlier } else { later });
                self.planned.push_back(Segment::Block(stored.day, bytes));
                left = if is_asc { later } else { earlier };
            }
        }
        self.plan_rows(left);
    }

    fn plan_rows(&mut self, range: Range) {
        if !range.is_empty() {
            self.planned.push_back(self.rows(range));
        }
    }
}

impl Segment<'_> {
    async fn fetch(&mut self) -> Result<()> {
        if let Self::Rows(rows, prefetched @ None) = self {
            *prefetched = rows.next(ROWS_PER_PAGE).await?;
        }
        Ok(())
    }
}
