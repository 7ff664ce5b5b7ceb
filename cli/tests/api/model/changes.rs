//! Random changes to rows and to retention.

use std::collections::BTreeSet;

use super::{
    actor::Actor,
    expected::{Fields, Model, instant, sort_key},
    simulation::{Simulation, Task},
};
use crate::support::*;

impl Simulation {
    /// Usually a full hour in the last three days, so that changes often hit the same row.
    fn random_second(&mut self) -> i64 {
        let now = self.now();
        match self.random.u8(..8) {
            0 => now - self.random.i64(0..240),
            _ => now - now % 3_600 - self.random.i64(0..72) * 3_600,
        }
    }

    fn random_fields(&mut self) -> Fields {
        let names = self
            .random
            .choice([&["a"][..], &["a"], &["a", "b"], &["b"], &["c"], &["d"]])
            .unwrap();
        names
            .iter()
            .map(|name| (name.to_string(), self.random.i64(0..1_000)))
            .collect()
    }

    /// Starts a request that writes readings or, one time in six, deletes a range.
    pub fn start_request(&mut self) {
        if self.random.u8(..6) == 0 {
            self.start_delete();
        } else {
            self.start_write();
        }
    }

    fn start_delete(&mut self) {
        let from = self.random_second();
        let to = from + self.random.i64(1..4 * 3_600);
        let mut after = self.model.clone();
        after
            .rows
            .retain(|(second, _), _| !(from..to).contains(second));
        let client = self.app.operator.clone();
        let path = format!("{METRICS}?from={from}&to={to}");
        let request = async move { client.delete(&path).await.status == 200 };
        self.start(Task::request(after), Actor::new(request));
    }

    fn start_write(&mut self) {
        let client = self.app.operator.clone();
        let mut after = self.model.clone();
        let cutoff = self.model.cutoff(self.now());
        let replace = self.random.u8(..4) == 0;
        let mut body = Vec::new();
        let count = self.random.choice([1, 1, 2, 5]).unwrap();
        for second in BTreeSet::from_iter(
            (0..count)
                .map(|_| self.random_second())
                .filter(|second| *second >= cutoff),
        ) {
            let fields = self.random_fields();
            let row = after.rows.entry((second, true)).or_default();
            body.push(json!(fields));
            body.last_mut().unwrap()["timestamp"] = json!(second);
            row.retain(|_, _| !replace);
            row.extend(fields);
        }
        let path = format!(
            "{METRICS}?mode={}",
            if replace { "replace" } else { "merge" }
        );
        if !body.is_empty() {
            let request = async move { client.post(&path, json!(body)).await.status == 200 };
            self.start(Task::request(after), Actor::new(request));
        }
    }

    /// Updates the model after a request failed or crashed. Each row that the request would have
    /// changed must have either its old value or its value in `after`.
    pub async fn reconcile_failed_request(&mut self, after: Model) -> Result<(), String> {
        let items = self.app.items("metrics").await;
        for key in BTreeSet::from_iter(after.rows.keys().chain(self.model.rows.keys()).copied()) {
            if after.rows.get(&key) != self.model.rows.get(&key) {
                let item = items
                    .iter()
                    .find(|item| item["timestamp"].as_s() == Ok(&sort_key(key)));
                let stored: Option<Fields> = item.map(|item| {
                    let fields = item.iter().filter(|(name, _)| name.len() == 1);
                    fields
                        .map(|(name, value)| (name.clone(), value.as_n().unwrap().parse().unwrap()))
                        .collect()
                });
                if ![&after, &self.model]
                    .iter()
                    .any(|model| model.rows.get(&key) == stored.as_ref())
                {
                    return Err(format!("the row {key:?} is {stored:?}"));
                }
                self.model.rows.remove(&key);
                self.model.rows.extend(stored.map(|fields| (key, fields)));
                self.mark_day_unchecked(key.0);
            }
        }
        Ok(())
    }

    /// Leaves the day of `second` out of comparisons until the worker has caught up.
    fn mark_day_unchecked(&mut self, second: i64) {
        self.unchecked_days
            .insert(instant(second).to_string()[..10].to_owned());
    }

    /// Writes or deletes a random row directly in the table.
    pub async fn act_as_another_tool(&mut self) {
        let key = (self.random_second(), self.random.bool());
        if self.random.u8(..3) == 0 {
            self.app
                .delete_item(
                    "metrics",
                    json!({"domain.thing": "acme.t1", "timestamp": sort_key(key)}),
                )
                .await;
            self.model.rows.remove(&key);
        } else {
            let fields = self.random_fields();
            self.app.put_row(&sort_key(key), json!(fields)).await;
            self.model.rows.insert(key, fields);
        }
        self.mark_day_unchecked(key.0);
    }

    /// Gives the thing or the domain a random retention.
    pub async fn change_retention(&mut self) {
        let level = self.random.usize(..2);
        let retention = self
            .random
            .choice([None, Some(None), Some(Some(60)), Some(Some(200))])
            .unwrap();
        let text =
            retention.map(|hours| hours.map_or("forever".into(), |hours| format!("{hours}h")));
        let path = ["/v1/domains/acme/things/t1", "/v1/domains/acme"][level];
        self.app
            .patch(path, json!({"retention": text}))
            .await
            .is(200);
        let now = self.now();
        self.model.change_retention(level, retention, now);
        // Let the functions' caches expire.
        self.app.advance(5);
    }
}
