//! Lets a read make progress within a second that has too many rows to hold in memory.
//!
//! Keys in the standard format are in time order only to the second, because other tools write fractions of any length:
//! `00Z` and `00.5Z` sort after `00.51Z`. A read therefore holds a second's rows until it has them all. But keys that
//! are out of order can lie only in a few narrow ranges. If queries for one item find those ranges empty, the keys
//! around a position are in time order to the nanosecond.

use jiff::Timestamp;
use series::{Range, time::from_nanos};

use super::standard::sort_key;
use crate::{Query, Result, SortKeyCondition, Store, schema::Table};

/// The length of `2025-08-11T15:00:00`.
const SECOND_LENGTH: usize = 19;
const MAX_DIGITS: usize = 9;

/// What a read can do after a page that ended within a second.
pub enum Progress {
    /// Continue from the page's last key, and keep holding the rows.
    None,
    /// Continue from this key. The rows before it are outside the range.
    SkipTo(String),
    /// In ascending order, all rows before this nanosecond have been read. In descending order, all rows from it on.
    Reached(i128),
}

/// A key such as `2025-08-11T15:00:00.25Z`.
struct FractionalKey<'a> {
    second: &'a str,
    /// The second's start, in nanoseconds since 1970.
    start: i128,
    digits: &'a str,
}

/// How many nanoseconds the last digit stands for in a fraction of `count` digits.
fn digit_weight(count: usize) -> i128 {
    10_i128.pow((MAX_DIGITS - count) as u32)
}

impl<'a> FractionalKey<'a> {
    fn parse(key: &'a str) -> Option<Self> {
        let (second, rest) = key.split_at_checked(SECOND_LENGTH)?;
        let rest = rest.strip_prefix('.')?;
        let digit_count = rest.bytes().take_while(u8::is_ascii_digit).count();
        let digits = &rest[..digit_count.min(MAX_DIGITS)];
        let start: Timestamp = format!("{second}Z").parse().ok()?;
        // This excludes leap seconds, and formats such as a space in place of the `T`.
        sort_key(start).starts_with(second).then_some(Self {
            second,
            start: start.as_nanosecond(),
            digits,
        })
    }

    /// The key's time if its fraction had only the first `count` digits.
    fn time(&self, count: usize) -> i128 {
        self.start + self.digits[..count].parse().unwrap_or(0_i128) * digit_weight(count)
    }

    /// The bounds of the keys whose fraction is only the first `count` digits of this key's fraction. They sort after
    /// this key, because a letter follows their digits.
    fn shorter_keys(&self, count: usize) -> (String, String) {
        let stem = format!("{}.{}", self.second, &self.digits[..count]);
        // The colon is the character after `9`.
        (
            format!("{stem}:"),
            format!("{}~", if count == 0 { self.second } else { &stem }),
        )
    }
}

/// A read of one partition whose last page ended at the key `last`.
pub struct PageEnd<'a> {
    pub store: &'a Store,
    pub partition: &'a str,
    pub last: &'a str,
    /// The part of the read's range that may have unread rows.
    pub unread: Range,
}

impl PageEnd<'_> {
    /// `is_backward` is set for a read in descending order.
    pub async fn progress(&self, is_backward: bool) -> Result<Progress> {
        let Some(key) = FractionalKey::parse(self.last) else {
            return Ok(Progress::None);
        };
        if is_backward {
            self.backward(&key).await
        } else {
            self.forward(&key).await
        }
    }

    async fn forward(&self, key: &FractionalKey<'_>) -> Result<Progress> {
        let first_key = sort_key(self.unread.from);
        let first_key = first_key.trim_end_matches(['Z', '0']);
        if first_key > self.last {
            return Ok(Progress::SkipTo(first_key.to_owned()));
        }
        // A leap second is parsed as second 59, but sorts after all keys of that second.
        if let Some(minute) = key.second.strip_suffix("59")
            && self
                .has_keys((format!("{minute}60"), format!("{minute}60~")))
                .await?
        {
            return Ok(Progress::None);
        }
        let end = key.time(key.digits.len());
        for count in 0..key.digits.len() {
            let time = key.time(count);
            if (self.unread.from.as_nanosecond()..end).contains(&time)
                && self.has_keys(key.shorter_keys(count)).await?
            {
                return Ok(Progress::Reached(time));
            }
        }
        Ok(Progress::Reached(end))
    }

    async fn backward(&self, key: &FractionalKey<'_>) -> Result<Progress> {
        let newest = sort_key(from_nanos(self.unread.to.as_nanosecond() - 1));
        if let Some(newest) =
            FractionalKey::parse(&newest).filter(|newest| newest.second == key.second)
        {
            let (_, mut target) = newest.shorter_keys(MAX_DIGITS);
            if target.as_str() < self.last {
                for count in 0..MAX_DIGITS {
                    let (low, high) = newest.shorter_keys(count);
                    if low.as_str() <= self.last && self.has_keys((low, high.clone())).await? {
                        target = high;
                        break;
                    }
                }
                return Ok(if target.as_str() < self.last {
                    Progress::SkipTo(target)
                } else {
                    Progress::None
                });
            }
        }
        // A fraction after a comma sorts before every fraction after a point.
        if self
            .has_keys((format!("{},", key.second), format!("{},~", key.second)))
            .await?
        {
            return Ok(Progress::None);
        }
        // Longer fractions with the same first digits sort before this key, although their time is later.
        Ok(Progress::Reached(
            key.time(key.digits.len()) + digit_weight(key.digits.len()),
        ))
    }

    /// Whether any row has a sort key between the two bounds.
    async fn has_keys(&self, (low, high): (String, String)) -> Result<bool> {
        let query = Query {
            sort: SortKeyCondition::Between(low, high),
            limit: 1,
            ..Query::new(Table::Metrics, self.partition)
        };
        let page = Box::pin(self.store.query(&query)).await?;
        Ok(!page.items.is_empty() || page.next.is_some())
    }
}
