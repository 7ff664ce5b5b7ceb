//! Figures by bucket, streamed from rows: one page and one bucket are in memory.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use series::{
    Range, Value,
    aggregate::{Function, Summary},
    bucket::Buckets,
    quote,
    time::FIRST,
};
use shared::{
    Error, Result,
    metrics::{Order, Series},
};

use crate::{Ending, PAGE, Selection, warnings};

const MOST_FIELDS: usize = 5_000;

pub struct AggregateQuery {
    pub range: Range,
    /// `None` makes the whole range one bucket.
    pub buckets: Option<Buckets>,
    pub fields: Selection,
    pub functions: Vec<Function>,
    pub limit: usize,
}

pub struct Bucket {
    pub start: Timestamp,
    /// Named `FIELD.FUNCTION`.
    pub values: Vec<(String, Value)>,
}

struct Open {
    range: Range,
    fields: BTreeMap<String, Summary>,
}

struct Output<'a, F> {
    query: &'a AggregateQuery,
    take: F,
    taken: usize,
    with_text: BTreeSet<String>,
}

impl<F: FnMut(&Bucket) -> bool> Output<'_, F> {
    /// Returns whether the reply had room for it.
    fn close(&mut self, open: &Open) -> bool {
        let mut values = Vec::new();
        for (name, summary) in &open.fields {
            let result = |function: &Function| Some((format!("{name}.{function}"), summary.result(*function)?));
            values.extend(self.query.functions.iter().filter_map(result));
            if summary.not_numbers() > 0 && self.with_text.len() < 10 {
                self.with_text.insert(quote(name));
            }
        }
        if values.is_empty() {
            return true;
        }
        let fits = self.taken < self.query.limit && (self.take)(&Bucket { start: open.range.from, values });
        self.taken += usize::from(fits);
        fits
    }
}

/// Hands whole buckets to `take`, until it declines one, the limit is reached or time is up.
pub async fn aggregate<N>(
    series: &Series<N>,
    query: &AggregateQuery,
    take: impl FnMut(&Bucket) -> bool,
) -> Result<Ending> {
    let mut rows = series.rows(query.range, Order::Asc);
    let mut output = Output { query, take, taken: 0, with_text: BTreeSet::new() };
    let (mut open, mut progressed) = (None::<Open>, false);
    let finished = 'reading: loop {
        let Some(page) = rows.next(PAGE).await? else { break open.as_ref().is_none_or(|last| output.close(last)) };
        for reading in page.into_iter().map(|row| row.reading) {
            if let Some(past) = open.as_ref().filter(|open| reading.at >= open.range.to) {
                if !output.close(past) {
                    break 'reading false;
                }
                (open, progressed) = (None, true);
            }
            let open = open.get_or_insert_with(|| Open { range: query.bucket_of(reading.at), fields: BTreeMap::new() });
            for (name, value) in reading.fields.into_iter().filter(|(name, _)| query.fields.has(name)) {
                open.fields.entry(name).or_default().add(value);
            }
            if open.fields.len() > MOST_FIELDS {
                return Err(Error::TooMuch(format!(
                    "a bucket has over {MOST_FIELDS} fields; choose some with `fields`"
                )));
            }
        }
        if series.time_is_up() && !rows.is_done() {
            break false;
        }
    };
    let rest = (!finished).then(|| open.map_or(query.range, |open| query.range.since(open.range.from)));
    if !finished && !progressed {
        let detail = "not even one bucket fits a reply; ask for a shorter range, a smaller `every` or fewer `fields`";
        return Err(Error::TooMuch(detail.into()));
    }
    let mut warnings = warnings::of_rows(rows.oddities);
    if !output.with_text.is_empty() && query.functions.iter().any(|function| function.needs_numbers()) {
        let names = Vec::from_iter(output.with_text).join(", ");
        warnings.push(format!("text and lists count only for count, first and last; there are some in {names}"));
    }
    Ok(Ending { rest, warnings })
}

impl AggregateQuery {
    /// The single bucket starts at `from`, or else at its first reading.
    fn bucket_of(&self, at: Timestamp) -> Range {
        match &self.buckets {
            Some(buckets) => buckets.containing(at),
            None if self.range.from == FIRST => self.range.since(at),
            None => self.range,
        }
    }
}
