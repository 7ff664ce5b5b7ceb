//! Finds the reasons why a valid rule may never fire, for the reply to the request that sets it.

use series::quote;
use shared::{
    access::{Access, Edit},
    metrics::{Order, ThingReadings},
    models::Thing,
};
use store::{
    Name, PageRequest, Query, ReadConsistency, Result, Stored,
    pagination::{self, ListSource},
    schema::Table,
};
use telemetry::FieldFilter;

use crate::rule::Rule;

/// These two limits bound the cost of setting a rule.
const MAX_SAMPLED_THINGS: usize = 10;
const MAX_SAMPLED_READINGS: usize = 50;

/// Some of the things that a rule covers.
struct SampledThings {
    things: Vec<Stored<Thing>>,
    /// Whether the rule covers no other things.
    is_complete: bool,
    /// The names in the rule's `things` for which no thing exists.
    unknown: Vec<Name>,
}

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
    let sampled = if rule.things.is_empty() {
        things_of_domain(access, rule).await?
    } else {
        named_things(access, rule).await?
    };
    let unknown = sampled.unknown.iter();
    let mut warnings = Vec::from_iter(
        unknown
            .map(|name| format!("no thing is named `{name}`; the rule covers it once it exists")),
    );
    if sampled.things.is_empty() {
        if sampled.is_complete {
            warnings.push("the rule covers no thing yet".into());
        }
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

async fn things_of_domain(access: &Access<Edit>, rule: &Rule) -> Result<SampledThings> {
    let source = ListSource::Query(Query::new(Table::Things, access.domain_name()));
    let request = PageRequest {
        limit: MAX_SAMPLED_THINGS,
        after: None,
    };
    let covers = |thing: &Thing| rule.covers(thing);
    let page = pagination::list_entities(access.store(), source, &request, covers).await?;
    Ok(SampledThings {
        is_complete: page.next.is_none(),
        things: page.items.into_iter().map(|listed| listed.item).collect(),
        unknown: Vec::new(),
    })
}

async fn named_things(access: &Access<Edit>, rule: &Rule) -> Result<SampledThings> {
    let key = |name: &Name| Thing::key(access.domain_name(), name);
    let keys = rule.things.iter().map(key).collect();
    let store = access.store();
    let mut found = store.get_many(keys, ReadConsistency::Consistent).await?;
    let mut things = Vec::new();
    let mut unknown = Vec::new();
    for name in &rule.things {
        let thing = found.remove(&key(name)).and_then(Stored::<Thing>::decode);
        match thing.filter(Stored::is_live) {
            Some(thing) if rule.covers(&thing.value) => things.push(thing),
            Some(_) => {}
            None => unknown.push(name.clone()),
        }
    }
    let is_complete = things.len() <= MAX_SAMPLED_THINGS;
    things.truncate(MAX_SAMPLED_THINGS);
    Ok(SampledThings {
        things,
        is_complete,
        unknown,
    })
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
