//! An in-memory model of one thing's rows and retention, and the query results that it predicts.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::support::*;

pub type Fields = BTreeMap<String, i64>;

/// A row's time in epoch seconds, and whether its sort key has Thingstead's own format.
pub type RowKey = (i64, bool);

pub fn instant(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

pub fn sort_key((second, is_canonical): RowKey) -> String {
    if is_canonical {
        format!("{:.9}", instant(second))
    } else {
        instant(second).to_string()
    }
}

/// What the installation should hold for the thing `t1`.
#[derive(Clone, Default)]
pub struct Model {
    pub rows: BTreeMap<RowKey, Fields>,
    /// The retention in hours, of the thing and then of the domain. `None` is not set, and
    /// `Some(None)` is `forever`.
    pub retention: [Option<Option<i64>>; 2],
    /// The latest cut-off that can no longer be undone. A longer retention does not bring back
    /// readings from before this time.
    pub floor: i64,
    /// When the thing's and the domain's undo periods end.
    undo_until: [i64; 2],
}

impl Model {
    /// Sets the thing's retention if `level` is 0, and the domain's if it is 1.
    pub fn change_retention(&mut self, level: usize, retention: Option<Option<i64>>, now: i64) {
        let [own_undo, domain_undo] = self.undo_until;
        let undo_until = if self.retention[0].is_some() {
            own_undo
        } else {
            own_undo.max(domain_undo)
        };
        if now >= undo_until {
            self.floor = self.cutoff(now);
        }
        let hours = |model: &Self| {
            model.retention[level]
                .or(model.retention[1])
                .flatten()
                .unwrap_or(i64::MAX)
        };
        let before = hours(self);
        self.retention[level] = retention;
        if hours(self) < before {
            self.undo_until[level] = now + 7 * 86_400;
        } else if level == 0 {
            self.undo_until[level] = undo_until;
        }
    }

    /// The epoch second before which readings have expired.
    pub fn cutoff(&self, now: i64) -> i64 {
        let hours = self.retention[0].or(self.retention[1]).flatten();
        hours.map_or(self.floor, |hours| self.floor.max(now - hours * 3_600))
    }

    fn readings(&self, now: i64) -> BTreeMap<i64, Fields> {
        let mut readings = BTreeMap::<i64, Fields>::new();
        for ((second, _), fields) in self.rows.range((self.cutoff(now), false)..) {
            readings.entry(*second).or_default().extend(fields.clone());
        }
        readings
    }

    /// The expected items of a query for all readings.
    pub fn range(&self, now: i64) -> Vec<Value> {
        let item = |(second, fields)| {
            let mut item = json!(fields);
            item["timestamp"] = json!(instant(second));
            item
        };
        self.readings(now).into_iter().map(item).collect()
    }

    /// The expected items of the aggregate `every=6h&fn=count,sum,min,last`.
    pub fn buckets(&self, now: i64) -> Vec<Value> {
        let mut buckets = BTreeMap::<i64, BTreeMap<String, Vec<i64>>>::new();
        for (second, fields) in self.readings(now) {
            for (name, value) in fields {
                buckets
                    .entry(second - second % 21_600)
                    .or_default()
                    .entry(name)
                    .or_default()
                    .push(value);
            }
        }
        let item = |(start, fields): (i64, BTreeMap<String, Vec<i64>>)| {
            let mut item = json!({"timestamp": instant(start)});
            for (name, values) in fields {
                item[format!("{name}.count")] = json!(values.len());
                item[format!("{name}.sum")] = json!(values.iter().sum::<i64>());
                item[format!("{name}.min")] = json!(values.iter().min());
                item[format!("{name}.last")] = json!(values.last());
            }
            item
        };
        buckets.into_iter().map(item).collect()
    }

    /// The expected reply of `metrics/latest`.
    pub fn latest(&self, now: i64) -> Value {
        let mut latest = json!({"thing": "t1", "last_seen": null, "fields": {}});
        for (second, fields) in self.readings(now) {
            latest["last_seen"] = json!(instant(second));
            for (name, value) in fields {
                latest["fields"][name] = json!({"value": value, "timestamp": instant(second)});
            }
        }
        latest
    }
}
