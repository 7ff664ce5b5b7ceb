//! One thing's readings in a range: from blocks where there are some, and from rows in between.

use std::{collections::VecDeque, ops};

use futures_util::future::try_join_all;
use jiff::SignedDuration;
use series::{Day, Range, Reading, block, frame::Frame};
use shared::metrics::{Order, Row, RowReader, RowWarnings, ThingReadings};
use store::Result;

use crate::{
    FieldFilter, ROWS_PER_PAGE,
    digest::{DayContent, closed_days, stored_days},
};

/// Up to this length, the rows are less to read than the whole day's block.
const SHORT: SignedDuration = SignedDuration::from_hours(1);
const MAX_DAYS: usize = 1_024;
/// Stretches of rows whose first pages are read at once.
const GAPS_AT_ONCE: usize = 8;

enum Stretch<'a> {
    /// With a page that was read ahead.
    Rows(RowReader<'a>, Option<Vec<Row>>),
    Block(Day, Vec<u8>),
    Decoded(Frame, ops::Range<usize>),
}

enum Piece {
    Rows(Vec<Reading>),
    Block(Frame, ops::Range<usize>),
}

/// Holds one page of blocks, and a few of rows.
pub struct ReadingScan<'a> {
    history: &'a ThingReadings,
    fields: &'a FieldFilter,
    range: Range,
    order: Order,
    planned: VecDeque<Stretch<'a>>,
    unplanned: Range,
    /// How many blocks to ask for next. It starts small, since a reply may need only one.
    days: usize,
    row_warnings: RowWarnings,
}

impl<'a> ReadingScan<'a> {
    pub fn new(
        thing_readings: &'a ThingReadings,
        range: Range,
        order: Order,
        fields: &'a FieldFilter,
    ) -> Self {
        let (planned, row_warnings) = Default::default();
        Self {
            history: thing_readings,
            fields,
            range,
            order,
            planned,
            unplanned: range,
            days: 1,
            row_warnings,
        }
    }

    /// For an oldest-first scan: a frame, and which of its rows are next. `None` is the end.
    pub async fn next_frame(&mut self) -> Result<Option<(Frame, ops::Range<usize>)>> {
        self.days = self.days.max(32);
        self.frame_of(ROWS_PER_PAGE).await
    }

    /// A day's block or about `want` rows. Each frame is oldest first, whatever the order of the scan.
    pub(crate) async fn frame_of(
        &mut self,
        want: usize,
    ) -> Result<Option<(Frame, ops::Range<usize>)>> {
        Ok(self.piece(want).await?.map(|piece| match piece {
            Piece::Block(frame, rows) => (frame, rows),
            Piece::Rows(mut readings) => {
                if self.order == Order::Desc {
                    readings.reverse();
                }
                let rows = 0..readings.len();
                (readings.into_iter().collect(), rows)
            }
        }))
    }

    /// About `want` readings, those without a selected field too. May be empty; `None` is the end.
    pub async fn next_readings(&mut self, want: usize) -> Result<Option<Vec<Reading>>> {
        let (frame, rows) = match self.piece(want).await? {
            None => return Ok(None),
            Some(Piece::Rows(readings)) => return Ok(Some(readings)),
            Some(Piece::Block(frame, rows)) => (frame, rows),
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
            self.planned.push_front(Stretch::Decoded(frame, rest));
        }
        Ok(Some(readings))
    }

    pub fn is_done(&self) -> bool {
        self.planned.is_empty() && self.unplanned.is_empty()
    }

    /// Of the rows read so far. A day that has any gets no block.
    pub fn row_warnings(&self) -> RowWarnings {
        self.row_warnings
    }

    /// The words for [`Self::row_warnings`].
    pub fn warnings(&self) -> Vec<String> {
        crate::warnings::for_rows(self.row_warnings)
    }

    async fn piece(&mut self, want: usize) -> Result<Option<Piece>> {
        loop {
            if want >= ROWS_PER_PAGE {
                self.read_ahead().await?;
            }
            match self.planned.pop_front() {
                None if self.unplanned.is_empty() => return Ok(None),
                None => self.plan().await?,
                Some(Stretch::Decoded(frame, rows)) => return Ok(Some(Piece::Block(frame, rows))),
                Some(Stretch::Block(day, bytes)) => {
                    self.planned.push_front(
                        match block::decode(&bytes, day, |name| self.fields.matches(name)) {
                            Some(frame) => {
                                let rows = frame.rows_in(self.range);
                                Stretch::Decoded(frame, rows)
                            }
                            None => self.rows(day.range().intersection(self.range)),
                        },
                    );
                }
                Some(Stretch::Rows(mut rows, ahead)) => {
                    let page = if ahead.is_some() {
                        ahead
                    } else {
                        rows.next(want).await?
                    };
                    self.row_warnings += std::mem::take(&mut rows.warnings);
                    if !rows.is_done() {
                        self.planned.push_front(Stretch::Rows(rows, None));
                    }
                    let mut readings: Vec<_> =
                        page.into_iter().flatten().map(|row| row.reading).collect();
                    readings.iter_mut().for_each(|reading| {
                        reading.fields.retain(|name, _| self.fields.matches(name))
                    });
                    return Ok(Some(Piece::Rows(readings)));
                }
            }
        }
    }

    /// When the next stretch needs a call, makes those of the following ones with it.
    async fn read_ahead(&mut self) -> Result<()> {
        if !matches!(self.planned.front(), Some(Stretch::Rows(_, None))) {
            return Ok(());
        }
        let gaps = self
            .planned
            .iter_mut()
            .filter(|stretch| matches!(stretch, Stretch::Rows(..)))
            .take(GAPS_AT_ONCE);
        let calls: Vec<_> = gaps.map(Stretch::fetch).collect();
        try_join_all(calls).await.map(drop)
    }

    fn rows(&self, range: Range) -> Stretch<'a> {
        Stretch::Rows(self.history.rows(range, self.order), None)
    }

    /// Plans the next part of the range, by at most one read of blocks.
    async fn plan(&mut self) -> Result<()> {
        let whole = self.unplanned;
        let closing = closed_days(self.history);
        let closed = whole.intersection(closing);
        let open = whole.since(closing.to);
        let mut days = Vec::new();
        let mut rest = whole.since(whole.to);
        if closed.to.duration_since(closed.from) <= SHORT {
            // All of it comes from rows.
        } else if self.order == Order::Desc && !open.is_empty() {
            rest = closed;
        } else {
            let page = stored_days(self.history, closed, self.order, self.days).await?;
            (days, self.days) = (page.days, (self.days * 4).min(MAX_DAYS));
            if !page.remaining.is_empty() {
                rest = if self.order == Order::Asc {
                    whole.since(page.remaining.from)
                } else {
                    page.remaining
                };
            }
        }
        let is_asc = self.order == Order::Asc;
        let mut left = match rest.is_empty() {
            true => whole,
            false if is_asc => whole.before(rest.from),
            false => whole.since(rest.to),
        };
        for stored in days {
            if let DayContent::Block(bytes) = stored.content {
                let earlier = left.before(stored.day.start());
                let later = left.since(stored.day.end());
                self.plan_rows(if is_asc { earlier } else { later });
                self.planned.push_back(Stretch::Block(stored.day, bytes));
                left = if is_asc { later } else { earlier };
            }
        }
        self.plan_rows(left);
        self.unplanned = rest;
        Ok(())
    }

    fn plan_rows(&mut self, range: Range) {
        if !range.is_empty() {
            self.planned.push_back(self.rows(range));
        }
    }
}

impl Stretch<'_> {
    async fn fetch(&mut self) -> Result<()> {
        if let Self::Rows(rows, ahead @ None) = self {
            *ahead = rows.next(ROWS_PER_PAGE).await?;
        }
        Ok(())
    }
}
