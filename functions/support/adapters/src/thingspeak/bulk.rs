use axum::{
    Json,
    http::{HeaderMap, StatusCode},
};
use formats::{Entry, ParsedEntries, entry::TimestampSpacer, limits};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use series::{InputError, InputLocation};
use shared::access::{Access, WriteReadings};
use store::{Error, Name};
use utoipa::ToSchema;
use web::{Body, ErrorEntry, KeyAuth, MAX_ERRORS, Path, Result};

use super::entry;
use crate::{ingest, request::Params};

#[derive(Deserialize)]
struct Bulk<'a> {
    write_api_key: Option<String>,
    #[serde(borrow, deserialize_with = "formats::json::elements")]
    updates: Vec<&'a RawValue>,
}

#[derive(Serialize, ToSchema)]
pub struct BulkReceipt {
    success: bool,
    /// How many updates were refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected: Option<usize>,
    /// Why updates were refused, for the first 100. The others are stored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<ErrorEntry>)]
    errors: Vec<InputError>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

struct Update {
    /// Its time is that of `created_at`, if it has one.
    reading: Result<Entry, InputError>,
    /// Since the update before.
    delta: SignedDuration,
}

impl Update {
    fn created(&self) -> Option<Timestamp> {
        self.reading.as_ref().ok()?.at
    }
}

/// Write readings as ThingSpeak's bulk update does: `{"write_api_key", "updates"}`.
#[utoipa::path(post, path = "/channels/{channel}/bulk_update.json", request_body = Object, security(()),
    params(("channel" = Name, Path, description = "The thing, unless the key is a thing's")),
    responses((status = 202, description = "The good updates are stored", body = BulkReceipt)))]
pub async fn thingspeak_bulk(
    key_auth: KeyAuth,
    Path(channel): Path<Name>,
    (headers, mut params): (HeaderMap, Params),
    body: Body,
) -> Result<(StatusCode, Json<BulkReceipt>)> {
    let text = body.text()?;
    let malformed = |error| Error::Malformed(formats::json::syntax_error(&text, &error));
    let bulk: Bulk<'_> = serde_json::from_str(&text).map_err(malformed)?;
    params.add(
        "write_api_key".into(),
        bulk.write_api_key.unwrap_or_default(),
    );
    let access = entry::authenticate(&key_auth, &headers, &params).await?;
    if bulk.updates.len() > limits::MAX_READINGS {
        return Err(Error::TooLarge(format!(
            "a request has at most {} updates",
            limits::MAX_READINGS
        ))
        .into());
    }
    let arrival = telemetry::arrival_time(access.now());
    let mut updates: Vec<_> = bulk
        .updates
        .iter()
        .enumerate()
        .map(|(index, raw)| read(&access, index, raw))
        .collect();
    let mut readings: Vec<_> = updates
        .iter_mut()
        .filter_map(|update| update.reading.as_mut().ok())
        .collect();
    entry::resolve_ambiguous_times(&mut readings, arrival);
    let thing = access.own_thing().unwrap_or(&channel);
    let mut written = ingest::store(&access, date(updates, thing, arrival), arrival).await?;
    if written.stored == 0 && !written.errors.is_empty() {
        return Err(Error::Invalid(written.errors).into());
    }
    // Any other status would make the device send the whole batch again, at new times.
    let rejected = Some(written.errors.len()).filter(|count| *count > 0);
    written.errors.truncate(MAX_ERRORS);
    let receipt = BulkReceipt {
        success: true,
        rejected,
        errors: written.errors,
        warnings: written.warnings,
    };
    Ok((StatusCode::ACCEPTED, Json(receipt)))
}

fn read(access: &Access<WriteReadings>, index: usize, update: &RawValue) -> Update {
    let mut params = Params::default();
    let reading = entry::add_members(&mut params, update.get())
        .and_then(|()| entry::read(access, index, &params));
    let seconds = |text: &str| SignedDuration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    let delta = params
        .get("delta_t")
        .map_or(Some(SignedDuration::ZERO), seconds)
        .filter(|delta| !delta.is_negative());
    let bad_delta =
        || InputError::for_field("delta_t", "this is the seconds since the update before");
    let reading = reading.and_then(|reading| delta.map(|_| reading).ok_or_else(bad_delta));
    Update {
        reading,
        delta: delta.unwrap_or_default(),
    }
}

/// `delta_t` counts on from a `created_at`. With none before them, updates count back from the last, which is now.
fn date(updates: Vec<Update>, thing: &Name, arrival: Timestamp) -> ParsedEntries {
    let is_live = updates.len() == 1;
    let leading = updates
        .iter()
        .take_while(|update| update.created().is_none());
    let mut at = leading.fold(arrival, |at, update| {
        at.checked_sub(update.delta).unwrap_or(Timestamp::MIN)
    });
    let mut spacing = TimestampSpacer::default();
    let mut readings = ParsedEntries::new();
    for (index, update) in updates.into_iter().enumerate() {
        at = update
            .created()
            .unwrap_or(at.checked_add(update.delta).unwrap_or(Timestamp::MAX));
        let dated = update.reading.and_then(|mut reading| {
            // A batch is history, which the time of arrival would misdate.
            if !is_live && reading.fields.contains_key(entry::CREATED_AT) {
                let detail = "this is no time, none that the domain takes, or a local time that happens twice";
                return Err(InputError::for_field(entry::CREATED_AT, detail));
            }
            let free = spacing.next_free(at, &reading.fields);
            reading.at.get_or_insert(free);
            reading.thing = Some(thing.to_string());
            Ok(reading)
        });
        readings.push(dated.map_err(|flaw| flaw.at(InputLocation::Index(index))));
    }
    readings
}
