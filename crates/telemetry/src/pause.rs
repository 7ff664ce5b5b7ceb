//! Restored things raise no alerts and send no notices until they report, or an admin resumes the notices.
//!
//! A restored copy has the original's channels, and none of its devices. Without the pause it would tell those
//! channels that every thing is silent. A thing is paused while both it and its domain carry a mark, so that one
//! write resumes the whole domain.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::{SignedDuration, Timestamp};
use shared::{
    jobs::{self},
    metrics::ThingReadings,
    models::{
        Domain, Thing,
        marks::{PAUSED, RESTORED_THROUGH},
    },
    tasks::ReviewRules,
};
use store::{Backoff, ReadConsistency, Result, Stored, text};

/// The pause ends before the reading that ends it is stored. A request is over by this time.
const REVIEW_DELAY: SignedDuration = SignedDuration::from_secs(30);

pub fn pause_domain(domain: Stored<Domain>) -> Stored<Domain> {
    domain.with_attribute(PAUSED, AttributeValue::Bool(true))
}

pub fn pause_thing(thing: Stored<Thing>, restored_through: Timestamp) -> Stored<Thing> {
    thing.with_attribute(RESTORED_THROUGH, text(restored_through))
}

/// Call this before a thing's own readings are stored. It makes no call unless the thing is paused.
pub async fn end_pause(thing_readings: &ThingReadings) -> Result<()> {
    if !thing_readings
        .stored_thing()
        .item
        .contains_key(RESTORED_THROUGH)
    {
        return Ok(());
    }
    let mut backoff = Backoff::default();
    loop {
        let found = thing_readings
            .store()
            .get_many(
                vec![thing_readings.stored_thing().key()],
                ReadConsistency::Consistent,
            )
            .await?;
        let current = found.into_values().find_map(Stored::<Thing>::decode);
        let Some(thing) =
            current.filter(|thing| thing.is_live() && thing.item.contains_key(RESTORED_THROUGH))
        else {
            return Ok(());
        };
        let review = ReviewRules {
            domain: thing.value.domain.clone(),
            thing: Some(thing.value.thing.clone()),
        };
        let writes = vec![
            thing
                .without(RESTORED_THROUGH)
                .conditional_put(Some(&thing)),
            jobs::queue(&review, thing_readings.now() + REVIEW_DELAY)?,
        ];
        if thing_readings.store().commit(writes).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}

/// For rows that the stream tells of. Another tool's rows do not come through the API, and differ from restored
/// ones only in being later.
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
