//! Random changes to rows and to retention.

use std::collections::BTreeSet;

use super::{
    actor::Actor,
    truth::{Fields, Truth, instant, sort_key},
    world::{Role, World},
};
use crate::support::*;

impl World {
    /// Mostly on the hour in the last three days, so that changes meet.
    fn second(&mut self) -> i64 {
        let now = self.now();
        match self.random.u8(..8) {
            0 => now - self.random.i64(0..240),
            _ => now - now % 3_600 - self.random.i64(0..72) * 3_600,
        }
    }

    fn fields(&mut self) -> Fields {
        let names = self
            .random
            .choice([&["a"][..], &["a"], &["a", "b"], &["b"], &["c"], &["d"]])
            .unwrap();
        names
            .iter()
            .map(|name| (name.to_string(), self.random.i64(0..1_000)))
            .collect()
    }

    pub fn start_request(&mut self) {
        let client = self.app.operator.clone();
        let mut after = self.truth.clone();
        if self.random.u8(..6) == 0 {
            let from = self.second();
            let to = from + self.random.i64(1..4 * 3_600);
            after
                .rows
                .retain(|(second, _), _| !(from..to).contains(second));
            let request = async move {
                client
                    .delete(&format!("{METRICS}?from={from}&to={to}"))
                    .await
                    .status
                    == 200
            };
            return self.start(
                Role::Request {
                    after,
                    held: Vec::new(),
                },
                Actor::new(request),
            );
        }
        let cutoff = self.truth.cutoff(self.now());
        let replace = self.random.u8(..4) == 0;
        let mut body = Vec::new();
        let count = self.random.choice([1, 1, 2, 5]).unwrap();
        for second in BTreeSet::from_iter(
            (0..count)
                .map(|_| self.second())
                .filter(|second| *second >= cutoff),
        ) {
            let fields = self.fields();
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
            self.start(
                Role::Request {
                    after,
                    held: Vec::new(),
                },
                Actor::new(request),
            );
        }
    }

    /// Each row that a request cut short would have changed is either as it was or as it was meant to be.
    pub async fn take_what_landed(&mut self, after: Truth) -> Result<(), String> {
        let items = self.app.items("metrics").await;
        for key in BTreeSet::from_iter(after.rows.keys().chain(self.truth.rows.keys()).copied()) {
            if after.rows.get(&key) != self.truth.rows.get(&key) {
                let item = items
                    .iter()
                    .find(|item| item["timestamp"].as_s() == Ok(&sort_key(key)));
                let stored: Option<Fields> = item.map(|item| {
                    let fields = item.iter().filter(|(name, _)| name.len() == 1);
                    fields
                        .map(|(name, value)| (name.clone(), value.as_n().unwrap().parse().unwrap()))
                        .collect()
                });
                if ![&after, &self.truth]
                    .iter()
                    .any(|truth| truth.rows.get(&key) == stored.as_ref())
                {
                    return Err(format!("the row {key:?} is {stored:?}"));
                }
                self.truth.rows.remove(&key);
                self.truth.rows.extend(stored.map(|fields| (key, fields)));
                self.doubt(key.0);
            }
        }
        Ok(())
    }

    fn doubt(&mut self, second: i64) {
        self.unseen_days
            .insert(instant(second).to_string()[..10].to_owned());
    }

    pub async fn act_as_another_tool(&mut self) {
        let key = (self.second(), self.random.bool());
        if self.random.u8(..3) == 0 {
            self.app
                .delete_item(
                    "metrics",
                    json!({"domain.thing": "acme.t1", "timestamp": sort_key(key)}),
                )
                .await;
            self.truth.rows.remove(&key);
        } else {
            let fields = self.fields();
            self.app.put_row(&sort_key(key), json!(fields)).await;
            self.truth.rows.insert(key, fields);
        }
        self.doubt(key.0);
    }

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
        self.truth.change_retention(level, retention, now);
        // The functions' caches.
        self.app.advance(5);
    }
}
