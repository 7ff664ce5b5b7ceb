//! ThingSpeak's bulk update.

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

/// The outcome of a bulk update.
#[derive(Serialize, ToSchema)]
pub struct BulkReceipt {
    success: bool,
    /// How many updates were refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    rejected: Option<usize>,
    /// The reasons for the first 100 refusals. Updates that were not refused are stored.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<ErrorEntry>)]
    errors: Vec<InputError>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

struct Update {
    /// The reading has a time only if the update has a usable `created_at`.
    reading: Result<Entry, InputError>,
    /// The time since the previous update, from `delta_t`.
    delta: SignedDuration,
}

impl Update {
    fn created_at(&self) -> Option<Timestamp> {
        self.reading.as_ref().ok()?.at
    }
}

/// Write several readings as a ThingSpeak bulk update.
///
/// The body is a JSON object with `write_api_key` and the array `updates`.
#[utoipa::path(post, path = "/channels/{channel}/bulk_update.json", request_body = Object, security(()),
    params(("channel" = Name, Path, description = "The thing's name. Ignored if the key belongs to a thing")),
    responses((status = 202, description = "The valid updates are stored", body = BulkReceipt)))]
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
        .map(|(index, raw)| parse_update(&access, index, raw))
        .collect();
    let mut readings: Vec<_> = updates
        .iter_mut()
        .filter_map(|update| update.reading.as_mut().ok())
        .collect();
    entry::resolve_ambiguous_times(&mut readings, arrival);
    let thing = access.own_thing().unwrap_or(&channel);
    let mut written =
        ingest::store(&access, assign_times(updates, thing, arrival), arrival).await?;
    if written.stored == 0 && !written.errors.is_empty() {
        return Err(Error::Invalid(written.errors).into());
    }
    // Reply 202 even if some updates were refused. On any other status the device would resend the
    // whole batch, and its updates would be stored again at new times.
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

fn parse_update(access: &Access<WriteReadings>, index: usize, update: &RawValue) -> Update {
    let mut params = Params::default();
    let reading = entry::add_members(&mut params, update.get())
        .and_then(|()| entry::parse(access, index, &params));
    let seconds = |text: &str| SignedDuration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    let delta = params
        .get("delta_t")
        .map_or(Some(SignedDuration::ZERO), seconds)
        .filter(|delta| !delta.is_negative());
    let bad_delta = || {
        InputError::for_field(
            "delta_t",
            "this must be the number of seconds since the previous update",
        )
    };
    let reading = reading.and_then(|reading| delta.map(|_| reading).ok_or_else(bad_delta));
    Update {
        reading,
        delta: delta.unwrap_or_default(),
    }
}

/// Gives every update its time and its thing.
///
/// `delta_t` counts forward from the previous update. Updates before the first `created_at` are
/// counted backwards, so that the last of them has the arrival time.
fn assign_times(updates: Vec<Update>, thing: &Name, arrival: Timestamp) -> ParsedEntries {
    let is_live = updates.len() == 1;
    let undated = updates
        .iter()
        .take_while(|update| update.created_at().is_none());
    let mut at = undated.fold(arrival, |at, update| {
        at.checked_sub(update.delta).unwrap_or(Timestamp::MIN)
    });
    let mut spacer = TimestampSpacer::default();
    let mut readings = ParsedEntries::new();
    for (index, update) in updates.into_iter().enumerate() {
        at = update
            .created_at()
            .unwrap_or(at.checked_add(update.delta).unwrap_or(Timestamp::MAX));
        let dated = update.reading.and_then(|mut reading| {
            // A batch is a backlog, so the arrival time cannot replace an unusable `created_at`.
            if !is_live && reading.fields.contains_key(entry::CREATED_AT) {
                let detail = "the time is invalid, is outside the range that the domain accepts, or is a local time that happens twice";
                return Err(InputError::for_field(entry::CREATED_AT, detail));
            }
            let unique_time = spacer.next_free(at, &reading.fields);
            reading.at.get_or_insert(unique_time);
            reading.thing = Some(thing.to_string());
            Ok(reading)
        });
        readings.push(dated.map_err(|error| error.at(InputLocation::Index(index))));
    }
    readings
}
