//! Writes with `mode=replace` can erase readings, so each caller's first one of a day is logged.

use jiff::SignedDuration;
use serde_json::{Value, json};
use series::Range;
use shared::access::{Access, WriteReadings};
use store::Result;

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// Call this **before** the rows are overwritten. `target` and `range` describe the request.
///
/// A bulk load is thousands of requests, so only the first of each UTC day gets an entry. A marker record settles
/// that among processes, and each process remembers the outcome, so that its later requests make no call.
pub async fn log_replace(access: &Access<WriteReadings>, target: &str, range: Range) -> Result<()> {
    let store = access.store();
    let actor = access.caller().token().actor();
    let marker = format!(
        "replaced#{}#{}#{actor}",
        access.now().strftime("%F"),
        access.stored_domain().id()
    );
    let subject = format!("{}#{marker}", access.domain_name());
    if store.has_open_window(&subject) {
        return Ok(());
    }
    let range = json!({"range": format!("{}/{}", range.from, range.to)});
    let entry =
        access
            .audit_log()
            .action_entry("readings.replaced", target, &range, &Value::Null)?;
    let only_if_first = access
        .records()
        .versioned::<bool>(&marker, None)?
        .put(&true, Some(DAY * 2))?;
    store.commit(vec![only_if_first, entry]).await?;
    store.count_in_window(&subject, DAY);
    Ok(())
}
