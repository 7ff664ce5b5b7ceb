//! Finds the reasons why a valid rule may never fire, for the reply to the request that sets it.

use series::quote;
use shared::{
    access::{Access, Edit},
    metrics::{Order, ThingReadings},
    models::Thing,
};
use store::{Result, Stored};
use telemetry::FieldFilter;

use crate::{rule::Rule, sampled_things::SampledThings};

/// These two limits bound the cost of setting a rule.
const MAX_SAMPLED_THINGS: usize = 10;
const MAX_SAMPLED_READINGS: usize = 50;

/// The best that the sampled readings show of a field.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Found {
    Nothing,
    OtherValue,
    Number,
}

/// The warnings about a rule that has been stored. A failed read becomes a warning too, because an
/// error would tell the caller that the rule was not stored.
pub async fn warnings(access: &Access<Edit>, rule: &Rule) -> Vec<String> {
    find_warnings(access, rule).await.unwrap_or_else(|error| {
        tracing::warn!(%error, "a rule's things could not be checked");
        vec!["the rule is set, but its things and fields could not be checked".into()]
    })
}

async fn find_warnings(access: &Access<Edit>, rule: &Rule) -> Result<Vec<String>> {
    let sampled = SampledThings::read(access, rule, MAX_SAMPLED_THINGS).await?;
    let mut warnings = sampled.warnings();
    if sampled.things.is_empty() {
        return Ok(warnings);
    }

    let needs_number = rule.above.is_some() || rule.below.is_some() || rule.outside.is_some();
    let watched = rule.field.iter().map(|field| (field, needs_number));
    let excepting = rule.unless.iter().map(|unless| (&unless.field, false));
    let fields: Vec<(&String, bool)> = watched.chain(excepting).collect();
    let subject = if sampled.is_complete {
        "none of the rule's things".to_owned()
    } else {
        format!("none of the rule's first {} things", sampled.things.len())
    };
    for (field, needs_number) in fields {
        let wanted = if needs_number {
            Found::Number
        } else {
            Found::OtherValue
        };
        let found = find_field(access, &sampled.things, field, wanted).await?;
        if found < wanted {
            let manner = match found {
                Found::Nothing => "",
                Found::OtherValue | Found::Number => " as a number",
            };
            warnings.push(format!(
                "{subject} has the field {}{manner} in its latest {MAX_SAMPLED_READINGS} readings",
                quote(field)
            ));
        }
    }
    Ok(warnings)
}

/// Searches the things' latest readings, as rules see them, until it has found `wanted`.
async fn find_field(
    access: &Access<Edit>,
    things: &[Stored<Thing>],
    field: &str,
    wanted: Found,
) -> Result<Found> {
    let filter = FieldFilter::from_iter([field.to_owned()]);
    let mut best = Found::Nothing;
    for thing in things {
        let readings = ThingReadings::new(access.store(), access.stored_domain(), thing.clone());
        let corrector = filter.corrector(&readings).await?;
        let mut rows = readings.rows(readings.retained_range(), Order::Desc);
        // The newest reading usually has the field.
        for page_size in [1, MAX_SAMPLED_READINGS - 1] {
            for mut row in rows.next(page_size).await?.unwrap_or_default() {
                if let Some(corrector) = &corrector {
                    corrector.correct_reading(&mut row.reading);
                }
                best = best.max(match row.reading.fields.get(field) {
                    Some(value) if value.numeric().is_some() => Found::Number,
                    Some(_) => Found::OtherValue,
                    None => Found::Nothing,
                });
            }
            if best >= wanted {
                return Ok(best);
            }
        }
    }
    Ok(best)
}
