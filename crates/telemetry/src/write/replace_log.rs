//! Logs writes with `mode=replace` in the audit log, because they can erase readings.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use series::time::just_after;
use shared::access::{Access, WriteReadings};
use store::Result;

use super::batches::ThingBatch;

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// Call this **before** the rows are overwritten.
///
/// A bulk load is thousands of requests, so only each caller's first request of a UTC day gets an
/// entry. A marker record decides which request is first. Each process remembers that the marker
/// exists, so its later requests make no call.
pub(super) async fn log_replace(
    access: &Access<WriteReadings>,
    batches: &[ThingBatch],
) -> Result<()> {
    let Some((first, last)) = first_and_last_time(batches) else {
        return Ok(());
    };
    let target = match batches {
        [only] => &only.name,
        _ => access.domain_name(),
    };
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
    let range = json!({"range": format!("{}/{}", first, just_after(last))});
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

fn first_and_last_time(batches: &[ThingBatch]) -> Option<(Timestamp, Timestamp)> {
    let readings = batches.iter().flat_map(|batch| &batch.readings);
    let times = readings.map(|reading| reading.at);
    times.clone().min().zip(times.max())
}
