//! Pauses alerts and notifications for restored things, until they report or an admin resumes
//! notifications.
//!
//! A restored domain has the original's channels, but no device writes to it. Without the pause, it
//! would notify those channels that every thing is silent. A thing is paused only while both it and
//! its domain are marked, so that a single write can resume the whole domain.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use shared::{
    jobs,
    metrics::ThingReadings,
    models::{
        Domain, Thing,
        marks::{PAUSED, RESTORED_THROUGH},
    },
    tasks::ReviewRules,
};
use store::{Attempt, ReadConsistency, Result, Stored, retry_on_conflict, text};

/// The pause ends before the reading that ends it is stored. The review of the rules waits this
/// long, so that the request has finished.
const REVIEW_DELAY: SignedDuration = SignedDuration::from_secs(30);

/// Marks the domain as paused. The caller stores it.
pub fn pause_domain(domain: Stored<Domain>) -> Stored<Domain> {
    domain.with_attribute(PAUSED, AttributeValue::Bool(true))
}

/// Marks the thing as paused. A row later than `restored_through` counts as a new report.
pub fn pause_thing(thing: Stored<Thing>, restored_through: Timestamp) -> Stored<Thing> {
    thing.with_attribute(RESTORED_THROUGH, text(restored_through))
}

/// Ends the thing's pause and queues a review of its rules. Call this before storing new readings.
/// It makes no call unless the thing is paused.
pub async fn end_pause(thing_readings: &ThingReadings) -> Result<()> {
    if !thing_readings
        .stored_thing()
        .item
        .contains_key(RESTORED_THROUGH)
    {
        return Ok(());
    }
    let store = thing_readings.store();
    retry_on_conflict(|| async {
        let key = thing_readings.stored_thing().key();
        let found = store
            .get_many(vec![key], ReadConsistency::Consistent)
            .await?;
        let current = found.into_values().find_map(Stored::<Thing>::decode);
        let Some(thing) =
            current.filter(|thing| thing.is_live() && thing.item.contains_key(RESTORED_THROUGH))
        else {
            return Ok(Attempt::Done(()));
        };
        let review = ReviewRules {
            domain: thing.value.domain.clone(),
            thing: Some(thing.value.thing.clone()),
        };
        let writes = vec![
            thing
                .without_attribute(RESTORED_THROUGH)
                .conditional_put(Some(&thing)),
            jobs::queue(&review, thing_readings.now() + REVIEW_DELAY)?,
        ];
        Ok(Attempt::done_if(store.commit(writes).await?, ()))
    })
    .await
}

/// Ends the pause if a row from the table's stream is later than the restored rows. Other tools
/// write directly to the table, so only the time tells their rows from restored rows.
pub async fn end_pause_if_new(
    thing_readings: &ThingReadings,
    row_times: &[Timestamp],
) -> Result<()> {
    let restored_through = thing_readings
        .stored_thing()
        .time_attribute(RESTORED_THROUGH)
        .unwrap_or(Timestamp::MAX);
    if row_times.iter().any(|at| *at > restored_through) {
        end_pause(thing_readings).await
    } else {
        Ok(())
    }
}
