//! Writes with `mode=replace` can erase readings, so each caller's first one of a day is logged.

use jiff::SignedDuration;
use serde_json::{Value, json};
use series::Range;

use crate::{
    Result,
    access::{Access, WriteReadings},
};

const DAY: SignedDuration = SignedDuration::from_hours(24);

impl Access<WriteReadings> {
    /// Call this **before** the rows are overwritten. `target` and `range` describe the request.
    ///
    /// A bulk load is thousands of requests, so only the first of each UTC day gets an entry. A marker record settles
    /// that among processes, and each process remembers the outcome, so that its later requests make no call.
    pub async fn log_replace(&self, target: &str, range: Range) -> Result<()> {
        let store = self.store();
        let actor = self.caller.token.actor();
        let marker = format!("replaced#{}#{}#{actor}", self.now().strftime("%F"), self.domain_id());
        let subject = format!("{}#{marker}", self.name());
        if store.has_counted(&subject) {
            return Ok(());
        }
        let range = json!({"range": format!("{}/{}", range.from, range.to)});
        let entry = self.log().note("readings.replaced", target, &range, &Value::Null)?;
        let only_if_first = self.shelf().slot::<bool>(&marker, None)?.put(&true, Some(DAY * 2))?;
        store.commit(vec![only_if_first, entry]).await?;
        store.count(&subject, DAY);
        Ok(())
    }
}
