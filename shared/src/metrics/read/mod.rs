//! Reads a thing's rows in time order, even if other tools wrote them with keys in other formats.
//!
//! Each partition and key format is one [`KeyRange`]. The reader always queries the range that is furthest behind. It
//! holds the rows back until no range can still produce an earlier row, and then releases them in order.

mod order;

use aws_sdk_dynamodb::types::AttributeValue;
use series::{Range, Reading, quote, time::from_nanos};
use store::{
    Error, Item, Key, Query, Result, SortKeyCondition, get_number,
    schema::Table,
    time_key::{
        KeyTime, SortKeyFormat,
        dense_second::{PageEnd, Progress},
        sort_key, sort_key_bounds,
    },
};

use super::{ThingReadings, layout::RowSources, skew, to_fields};
use crate::models::{Thing, marks::TRANSFER};

pub use self::order::Order;

/// While pages release no row, they grow up to this many items.
const MAX_GROWN_PAGE: usize = 1_000;
/// DynamoDB ends a page at this size.
const MAX_PAGE_BYTES: usize = 1 << 20;
/// Once this much has been read without releasing a row, the queries of [`PageEnd`] cost less than reading on.
const DENSE_SECOND_BYTES: usize = 64 << 10;
/// The most that a reply may hold of one second's rows, if other tools' keys leave their order unknown.
const MAX_HELD_BYTES: usize = 32 << 20;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// A reading, with the keys of the items that it was merged from.
#[derive(Debug)]
pub struct Row {
    pub reading: Reading,
    /// By how many microseconds the sender's clock was ahead when the row arrived. Zero if it was on time.
    pub skew_micros: i64,
    pub keys: Vec<Key>,
}

/// Counts of other tools' rows that a reply must warn about.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RowWarnings {
    /// Rows that were skipped because their key is not a time. A read that is not strict also counts here what would
    /// have failed a strict read.
    pub unreadable: u64,
    /// Rows that are shown with bytes as base64, or without an attribute that cannot be a field.
    pub altered: u64,
    /// Whether a transfer is still copying readings to the thing.
    pub is_incomplete: bool,
}

impl RowWarnings {
    /// The warnings that apply before any row is read.
    pub fn of(readings: &ThingReadings) -> Self {
        Self {
            is_incomplete: readings.thing.item.contains_key(TRANSFER),
            ..Self::default()
        }
    }
}

impl std::ops::AddAssign for RowWarnings {
    fn add_assign(&mut self, other: Self) {
        self.unreadable += other.unreadable;
        self.altered += other.altered;
        self.is_incomplete |= other.is_incomplete;
    }
}

/// One range of sort keys in one partition, within which the rows of one key format are in time order.
struct KeyRange {
    partition: String,
    format: SortKeyFormat,
    low: Option<String>,
    high: Option<String>,
    /// Where the last page ended. The next one starts after that key.
    resume: Option<String>,
    /// In ascending order, all rows before this nanosecond have been read. In descending order, all rows from it on.
    reached: i128,
    /// The last value of `reached` that [`RowReader::probe`] found.
    probed: Option<i128>,
}

/// Reads a time range page by page, with consistent reads. For each key format it holds about one page in memory, and
/// also the rows of the second in which that page ends, unless there are many.
pub struct RowReader<'a> {
    readings: &'a ThingReadings,
    range: Range,
    order: Order,
    /// The key ranges that may have rows left. `None` before the first read.
    open: Option<Vec<KeyRange>>,
    /// Rows that are held back, because a later page may have earlier rows or more fields for them.
    held: Vec<Row>,
    /// How many items have been read since a row was last released. Pages grow with this number.
    items_since_release: usize,
    bytes_since_release: usize,
    /// How many items fit into a page, judging by the last page.
    items_per_full_page: usize,
    pub warnings: RowWarnings,
}

impl ThingReadings {
    /// A reader of the rows in `range`. It reads nothing until [`RowReader::next`] is called.
    pub fn rows(&self, range: Range, order: Order) -> RowReader<'_> {
        let range = range.intersection(self.tenancy());
        let open = range.is_empty().then(Vec::new);
        RowReader {
            readings: self,
            range,
            order,
            open,
            held: Vec::new(),
            items_since_release: 0,
            bytes_since_release: 0,
            items_per_full_page: usize::MAX,
            warnings: RowWarnings::default(),
        }
    }

    /// The first reading of `range` in that order.
    pub async fn first_row(&self, range: Range, order: Order) -> Result<Option<Reading>> {
        let mut rows = self.rows(range, order);
        let mut want = 1;
        while let Some(page) = rows.next(want).await? {
            if let Some(row) = page.into_iter().next() {
                return Ok(Some(row.reading));
            }
            want = (want * 8).min(1_000);
        }
        Ok(None)
    }
}

impl RowReader<'_> {
    /// Reads one page of about `want` rows, and returns those that are ready, which may be none. `None` is the end.
    pub async fn next(&mut self, want: usize) -> Result<Option<Vec<Row>>> {
        if self.is_done() {
            return Ok(None);
        }
        let readings = self.readings;
        let sources = readings.sources().await?;
        if self.open.is_none() {
            self.open = Some(self.key_ranges(sources)?);
        }
        let Some(index) = self.furthest_behind() else {
            return Ok(None);
        };
        let keys = &self.open.as_deref().unwrap_or_default()[index];
        let query = self.next_query(keys, want);
        let page = readings.store.query(&query).await?;

        let mut keys = self.open.get_or_insert_default().swap_remove(index);
        if page.next.is_some() {
            self.measure_page(&page.items);
        }
        self.items_since_release += page.items.len();
        for item in page.items {
            self.hold_item(&keys, sources, item)?;
        }
        if let Some(last) = page.next {
            let last = Key::from_item(Table::Metrics, &last).sort;
            let mut has_more = keys.advance(last, self.order, sources);
            if has_more && self.is_stalled(&keys) {
                has_more = Box::pin(self.probe(&mut keys)).await?;
            }
            if has_more {
                self.open.get_or_insert_default().push(keys);
            }
        }
        let rows = self.release();
        if !rows.is_empty() {
            self.items_since_release = 0;
            self.bytes_since_release = 0;
        } else if self.bytes_since_release > MAX_HELD_BYTES && readings.is_strict {
            self.check_held_size()?;
        }
        Ok(Some(rows))
    }

    pub fn is_done(&self) -> bool {
        self.open.as_ref().is_some_and(Vec::is_empty)
    }

    fn next_query(&self, keys: &KeyRange, want: usize) -> Query {
        let grown = self.items_since_release.min(MAX_GROWN_PAGE);
        let size = want.max(self.held.len()).max(grown);
        let start_key = |last: &String| Key::new(Table::Metrics, &keys.partition, last).to_item();
        Query {
            sort: SortKeyCondition::between(keys.low.clone(), keys.high.clone()),
            after: keys.resume.as_ref().map(start_key),
            // One extra row shows the caller that there are more rows. Another shows that the last second is complete.
            limit: size.min(self.items_per_full_page) + 2,
            backward: self.order == Order::Desc,
            ..Query::new(Table::Metrics, &keys.partition)
        }
    }

    /// Counts the bytes of a page, and estimates from them how many items fit into the next page.
    fn measure_page(&mut self, items: &[Item]) {
        if !items.is_empty() {
            let bytes = items.iter().map(approximate_size).sum::<usize>().max(1);
            self.bytes_since_release += bytes;
            self.items_per_full_page = MAX_PAGE_BYTES / bytes.div_ceil(items.len());
        }
    }

    /// Whether much has been read, and `keys` has still not passed any of the held rows.
    fn is_stalled(&self, keys: &KeyRange) -> bool {
        self.bytes_since_release >= DENSE_SECOND_BYTES
            && keys.format == SortKeyFormat::standard()
            && !self
                .held
                .iter()
                .any(|row| self.order.has_passed(keys.reached, &row.reading))
    }

    /// Finds out how far `keys` has come within its current second. Returns whether it may have more rows in the range.
    async fn probe(&self, keys: &mut KeyRange) -> Result<bool> {
        let Some(last) = &keys.resume else {
            return Ok(true);
        };
        let unread = match (keys.probed, self.order) {
            (Some(probed), Order::Asc) => self.range.since(from_nanos(probed)),
            _ => self.range,
        };
        let end = PageEnd {
            store: &self.readings.store,
            partition: &keys.partition,
            last,
            unread,
        };
        let progress = end.progress(self.order == Order::Desc).await?;
        match progress {
            Progress::None => Ok(true),
            Progress::SkipTo(key) => Ok(keys.move_bound(key, self.order)),
            Progress::Reached(time) => {
                keys.reach(time, self.order);
                keys.probed = Some(keys.reached);
                Ok(match self.order {
                    Order::Asc => keys.reached < self.range.to.as_nanosecond(),
                    Order::Desc => keys.reached > self.range.from.as_nanosecond(),
                })
            }
        }
    }

    /// Fails if the held rows take more than [`MAX_HELD_BYTES`].
    fn check_held_size(&self) -> Result<()> {
        let sizes = self.held.iter().map(|row| row.reading.stored_size());
        if sizes.sum::<usize>() <= MAX_HELD_BYTES {
            return Ok(());
        }
        let detail = format!(
            "`{}` has over {} MiB of rows in the second of {}, and another tool's keys hide their order; \
             ask for a part of that second with `from` and `to`",
            self.readings.thing().thing,
            MAX_HELD_BYTES >> 20,
            self.held[0].reading.at
        );
        Err(Error::Conflict {
            code: "unplaced_rows",
            detail,
        })
    }

    fn key_ranges(&mut self, sources: &RowSources) -> Result<Vec<KeyRange>> {
        if let Some(error) = sources.read_error(self.readings.thing()) {
            self.report_missing_rows(error)?;
        }
        let reached = match self.order {
            Order::Asc => i128::MIN,
            Order::Desc => i128::MAX,
        };
        let mut ranges = Vec::new();
        for format in sources.key_formats() {
            let (low, high) = match format == SortKeyFormat::standard() {
                true => sort_key_bounds(self.range),
                false => format.bounds(self.range).unzip(),
            };
            if low.is_none() && format != SortKeyFormat::standard() {
                continue;
            }
            ranges.extend(sources.partitions.iter().map(|partition| KeyRange {
                partition: partition.clone(),
                format: format.clone(),
                low: low.clone(),
                high: high.clone(),
                resume: None,
                reached,
                probed: None,
            }));
        }
        Ok(ranges)
    }

    fn furthest_behind(&self) -> Option<usize> {
        let ranges = self.open.iter().flatten().enumerate();
        let behind = match self.order {
            Order::Asc => ranges.min_by_key(|(_, keys)| keys.reached),
            Order::Desc => ranges.max_by_key(|(_, keys)| keys.reached),
        };
        behind.map(|(index, _)| index)
    }

    /// Holds the item as a row, if it has the key format of `keys` and is within the time range.
    fn hold_item(&mut self, keys: &KeyRange, sources: &RowSources, item: Item) -> Result<()> {
        let key = Key::from_item(Table::Metrics, &item);
        match KeyTime::parse(&key.sort, sources.zone()) {
            KeyTime::At(at, format) if format == keys.format => {
                if self.range.contains(at) {
                    let skew_micros = get_number(&item, skew::ATTRIBUTE).unwrap_or_default();
                    let mut altered = false;
                    let fields = to_fields(item, &self.readings.thing().thing, &mut altered);
                    let reading = Reading { at, fields };
                    // A row that was written after a probe found none would come out of order.
                    let is_late = |probed| self.order.has_passed(probed, &reading);
                    if !keys.probed.is_some_and(is_late) {
                        self.warnings.altered += u64::from(altered);
                        self.held.push(Row {
                            reading,
                            skew_micros,
                            keys: vec![key],
                        });
                    }
                }
            }
            KeyTime::At(_, format) if sources.has_format(&format) => {}
            KeyTime::NoTime => {
                self.warnings.unreadable += u64::from(keys.format == SortKeyFormat::standard())
            }
            KeyTime::At(..) | KeyTime::NeedsZone => {
                let Thing { domain, thing, .. } = self.readings.thing();
                let detail = format!(
                    "another tool's rows of `{thing}` have keys such as {}, and the reply would lack them; they \
                     count once the worker has seen one, or after `thingstead rebuild --domain {domain}`",
                    quote(&key.sort)
                );
                self.report_missing_rows(Error::Conflict {
                    code: "unplaced_rows",
                    detail,
                })?;
            }
        }
        Ok(())
    }

    /// Handles rows that the read cannot include. A reply fails with `error`. The worker gets a warning and makes no
    /// block.
    fn report_missing_rows(&mut self, error: Error) -> Result<()> {
        self.warnings.unreadable += 1;
        if self.readings.is_strict {
            Err(error)
        } else {
            Ok(())
        }
    }

    /// Removes and returns the held rows that no later page can precede.
    fn release(&mut self) -> Vec<Row> {
        let reached = self
            .furthest_behind()
            .zip(self.open.as_ref())
            .map(|(index, open)| open[index].reached);
        let order = self.order;
        let is_settled =
            |row: &Row| reached.is_none_or(|reached| order.has_passed(reached, &row.reading));
        let (settled, held) = std::mem::take(&mut self.held)
            .into_iter()
            .partition(is_settled);
        self.held = held;
        sort_and_merge(settled, self.order)
    }
}

impl KeyRange {
    /// Advances to the key at which a page ended. Returns whether keys may be left.
    fn advance(&mut self, last: String, order: Order, sources: &RowSources) -> bool {
        // Keys that are epoch numbers sort before standard keys. The standard range skips them if another range reads
        // them.
        if order == Order::Asc
            && let KeyTime::At(_, format) = KeyTime::parse(&last, None)
            && self.format == SortKeyFormat::standard()
            && sources.has_format(&format)
            && let Some(end) = format.end_of_keys().filter(|end| !end.starts_with('2'))
        {
            let second = self.format.first_second_from(&end);
            self.reach(i128::from(second) * NANOS_PER_SECOND, order);
            return self.move_bound(end, order);
        }
        let second = match order {
            Order::Asc => self.format.first_second_from(&last),
            Order::Desc => self.format.first_second_after(&last),
        };
        self.reach(i128::from(second) * NANOS_PER_SECOND, order);
        // The bound moves too. With only a start key, each page would cost the embedded store more than the one before.
        let has_keys = self.move_bound(last.clone(), order) && self.low != self.high;
        self.resume = Some(last);
        has_keys
    }

    /// Makes `key` the first key that the next page can have. Returns whether keys may be left.
    fn move_bound(&mut self, key: String, order: Order) -> bool {
        match order {
            Order::Asc => self.low = Some(key),
            Order::Desc => self.high = Some(key),
        }
        self.resume = None;
        self.low
            .as_ref()
            .zip(self.high.as_ref())
            .is_none_or(|(low, high)| low <= high)
    }

    fn reach(&mut self, time: i128, order: Order) {
        self.reached = match order {
            Order::Asc => self.reached.max(time),
            Order::Desc => self.reached.min(time),
        };
    }
}

/// Roughly the number of bytes that DynamoDB counts for an item or a map.
fn approximate_size(item: &Item) -> usize {
    fn of_value(value: &AttributeValue) -> usize {
        match value {
            AttributeValue::S(text) | AttributeValue::N(text) => text.len(),
            AttributeValue::B(bytes) => bytes.as_ref().len(),
            AttributeValue::Ss(texts) | AttributeValue::Ns(texts) => {
                texts.iter().map(String::len).sum()
            }
            AttributeValue::Bs(blobs) => blobs.iter().map(|bytes| bytes.as_ref().len()).sum(),
            AttributeValue::L(list) => list.iter().map(|inner| 1 + of_value(inner)).sum(),
            AttributeValue::M(map) => approximate_size(map),
            _ => 1,
        }
    }
    item.iter()
        .map(|(name, value)| name.len() + of_value(value))
        .sum()
}

/// Sorts the rows by time, and merges rows that have the same time.
fn sort_and_merge(mut rows: Vec<Row>, order: Order) -> Vec<Row> {
    // Of the rows of one instant, the row with the standard key comes last, so its fields overwrite the others.
    let rank = |row: &Row| {
        let is_standard = row.keys[0].sort == sort_key(row.reading.at);
        (is_standard, row.keys[0].clone())
    };
    rows.sort_by(|a, b| {
        let by_time = a.reading.at.cmp(&b.reading.at);
        by_time.then_with(|| rank(a).cmp(&rank(b)))
    });
    rows.dedup_by(|later, kept| {
        let same = later.reading.at == kept.reading.at;
        if same {
            kept.reading.fields.append(&mut later.reading.fields);
            kept.keys.append(&mut later.keys);
        }
        same
    });
    if order == Order::Desc {
        rows.reverse();
    }
    rows
}
