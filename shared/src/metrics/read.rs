//! A thing's rows in true time order, whoever wrote them.

use serde::Deserialize;
use series::{Range, Reading, time::floor_second};

use super::{
    History,
    attribute::to_fields,
    key::{bounds, parse_sort_key, sort_key},
};
use crate::{
    Result,
    schema::Table,
    store::{Item, Key, Query, SortKeys},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Asc,
    Desc,
}

/// A reading, with the sort keys of the items that it was merged from.
#[derive(Debug)]
pub struct Row {
    pub reading: Reading,
    pub(crate) keys: Vec<Key>,
}

/// Counts of other tools' rows that a reply must own up to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Oddities {
    /// Skipped: the sort key is no UTC instant.
    pub unreadable: u64,
    /// Shown with bytes as base64, or without an attribute that cannot be a field.
    pub altered: u64,
}

impl std::ops::AddAssign for Oddities {
    fn add_assign(&mut self, other: Self) {
        (self.unreadable, self.altered) = (self.unreadable + other.unreadable, self.altered + other.altered);
    }
}

/// Reads a range page by page, consistently. It holds one page and one second of rows.
pub struct Rows<'a> {
    history: &'a History,
    range: Range,
    order: Order,
    low: Option<String>,
    high: Option<String>,
    /// Where the last page ended. The next one starts with that row again.
    resume: Option<String>,
    /// The rows of the last second seen, which the next page may add to.
    held: Vec<Row>,
    done: bool,
    pub oddities: Oddities,
}

impl History {
    pub fn rows(&self, range: Range, order: Order) -> Rows<'_> {
        let ((low, high), done) = (bounds(range), range.is_empty());
        Rows {
            history: self,
            range,
            order,
            low,
            high,
            resume: None,
            held: Vec::new(),
            done,
            oddities: Oddities::default(),
        }
    }

    /// The oldest reading of `range`, or the newest.
    pub async fn first_row(&self, range: Range, order: Order) -> Result<Option<Reading>> {
        let (mut rows, mut want) = (self.rows(range, order), 1);
        while let Some(page) = rows.next(want).await? {
            if let Some(row) = page.into_iter().next() {
                return Ok(Some(row.reading));
            }
            want = (want * 8).min(1_000);
        }
        Ok(None)
    }
}

impl Rows<'_> {
    /// The next readings, from one call for about `want` of them. May be empty; `None` is the end.
    pub async fn next(&mut self, want: usize) -> Result<Option<Vec<Row>>> {
        if self.done {
            return Ok(None);
        }
        let sort = SortKeys::between(self.low.clone(), self.high.clone());
        // One more for the repeated row, and one to see that the last second is whole.
        let limit = want.max(self.held.len()) + 2;
        let query = Query::new(Table::Metrics, self.history.key.as_str());
        let page =
            self.history.store.query(&Query { sort, limit, backward: self.order == Order::Desc, ..query }).await?;

        let mut rows = std::mem::take(&mut self.held);
        rows.extend(page.items.into_iter().filter_map(|item| self.decode(item)));
        match page.next.map(|key| Key::of(Table::Metrics, &key).sort) {
            None => self.done = true,
            Some(last) => {
                // Moving the bound, unlike a start key, costs the embedded store the same on every page.
                *if self.order == Order::Asc { &mut self.low } else { &mut self.high } = Some(last.clone());
                self.resume = Some(last);
                let second = rows.last().map(|row| floor_second(row.reading.at));
                let open = rows.iter().rev().take_while(|row| Some(floor_second(row.reading.at)) == second).count();
                self.held = rows.split_off(rows.len() - open);
            }
        }
        rows.retain(|row| self.range.contains(row.reading.at));
        Ok(Some(arrange(rows, self.order)))
    }

    pub fn is_done(&self) -> bool {
        self.done
    }

    fn decode(&mut self, item: Item) -> Option<Row> {
        let sort = Key::of(Table::Metrics, &item).sort;
        if self.resume.as_ref() == Some(&sort) {
            return None;
        }
        let Some(at) = parse_sort_key(&sort) else {
            self.oddities.unreadable += 1;
            return None;
        };
        let mut altered = false;
        let fields = to_fields(item, &self.history.thing().thing, &mut altered);
        self.oddities.altered += u64::from(altered && self.range.contains(at));
        Some(Row { reading: Reading { at, fields }, keys: vec![self.history.key.row(&sort)] })
    }
}

/// Sorts by time and merges the rows of one instant, where ours wins a field.
fn arrange(mut rows: Vec<Row>, order: Order) -> Vec<Row> {
    let rank = |row: &Row| (row.keys[0].sort == sort_key(row.reading.at), row.keys[0].clone());
    rows.sort_by(|a, b| a.reading.at.cmp(&b.reading.at).then_with(|| rank(a).cmp(&rank(b))));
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
