//! Webhooks of LoRaWAN network servers. They never resend, and The Things Stack suspends a webhook that
//! keeps failing, for all its devices. So what concerns one device is answered with 200.

mod application;
mod chirpstack;
mod decoded;
mod ttn;

use axum::{Json, http::HeaderMap};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use series::{Fields, InputError, Number, Value};
use shared::access::{Access, WriteReadings};
use store::Error;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};
use web::{Body, ErrorEntry, KeyAuth, Result};

use crate::{ingest, request::header_key};

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(ttn::ttn_event))
        .routes(routes!(ttn::ttn_event_by_path))
        .routes(routes!(chirpstack::chirpstack_event))
}

#[derive(Default, Serialize, ToSchema)]
pub struct EventReceipt {
    /// 1 for an uplink that is stored, else 0.
    stored: usize,
    /// What kept the uplink, or a part of it, from being stored as it was sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<ErrorEntry>)]
    errors: Vec<InputError>,
}

/// How one gateway heard an uplink. Both servers leave out what is zero.
#[derive(Deserialize)]
struct Reception {
    rssi: Option<f64>,
    channel_rssi: Option<f64>,
    #[serde(default)]
    snr: f64,
}

struct Uplink {
    device: String,
    /// Set where `device` is unique only within its application.
    application: Option<String>,
    display_name: Option<String>,
    time: Option<String>,
    decoded: Option<Box<RawValue>>,
    /// Whether the server says that the decoder had errors or warnings.
    decoder_complained: bool,
    /// In base64.
    payload: Option<String>,
    frame_count: u64,
    port: u64,
    receptions: Vec<Reception>,
}

async fn open(key_auth: &KeyAuth, headers: &HeaderMap) -> Result<Access<WriteReadings>> {
    let key = header_key(headers).ok_or(Error::Unauthenticated)?;
    Ok(ingest::retry_on_outage(|| key_auth.access(&key, None)).await?)
}

fn read<T: DeserializeOwned>(body: &Body) -> Result<T> {
    let malformed = |cause| {
        Error::Malformed(InputError::new(format!(
            "{cause}; set the webhook's format to JSON"
        )))
    };
    Ok(serde_json::from_slice(body.bytes()).map_err(malformed)?)
}

impl Uplink {
    /// The decoder's fields keep their names. One of the frame's that has the same gets `lora.` in front.
    fn fields(&self, unused_time: Option<&str>, errors: &mut Vec<InputError>) -> Fields {
        let mut fields = self
            .decoded
            .as_deref()
            .map(|output| decoded::fields(output, errors))
            .unwrap_or_default();
        // With the raw bytes, an uplink can still be decoded once its decoder is mended.
        let keeps_payload =
            self.decoder_complained || !errors.is_empty() || decoded::shows_failure(&fields);
        fields.retain(|_, value| *value != Value::Null);

        let heard = self
            .receptions
            .iter()
            .filter_map(|one| Some((one.rssi.or(one.channel_rssi)?, one.snr)));
        let best = heard.max_by(|a, b| a.0.total_cmp(&b.0));
        let number = |value: f64| Number::try_from_f64(value).ok().map(Value::Number);
        let frame = [
            (
                "payload",
                self.payload
                    .clone()
                    .filter(|bytes| keeps_payload && !bytes.is_empty())
                    .map(Value::Text),
            ),
            ("rssi", best.and_then(|(rssi, _)| number(rssi))),
            ("snr", best.and_then(|(_, snr)| number(snr))),
            ("f_cnt", Some(self.frame_count.into())),
            ("f_port", Some(self.port.into())),
            (
                "received_at",
                unused_time.map(|time| Value::Text(time.to_owned())),
            ),
        ];
        for (name, value) in frame
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
        {
            let name = if fields.contains_key(name) {
                format!("lora.{name}")
            } else {
                name.to_owned()
            };
            fields.entry(name).or_insert(value);
        }
        fields
    }

    async fn store(self, access: &Access<WriteReadings>) -> Result<Json<EventReceipt>> {
        let at = self
            .time
            .as_deref()
            .and_then(|time| time.parse::<Timestamp>().ok());
        let at = at.filter(|at| ingest::is_accepted_time(access, *at));
        let mut errors = Vec::new();
        let fields = self.fields(self.time.as_deref().filter(|_| at.is_none()), &mut errors);
        let arrival = telemetry::arrival_time(access.now());

        let find = || {
            Box::pin(application::find(
                access,
                &self.device,
                self.application.as_deref(),
            ))
        };
        let mut device = ingest::retry_on_outage(find).await?;
        if let Some((thing, name)) = device
            .metadata
            .thing_mut(&device.sent_name)
            .zip(self.display_name.as_deref())
        {
            thing.set_name_if_absent(name);
        }
        let reading = ingest::entry(0, Some(device.name().to_string()), at, fields);
        let written = ingest::store(access, vec![Ok(reading)], arrival).await?;
        errors.extend(written.errors);
        // The next uplink names the thing, if this one cannot.
        errors.extend(
            device
                .metadata
                .save(access)
                .await
                .err()
                .map(InputError::new),
        );
        Ok(Json(EventReceipt {
            stored: written.stored,
            errors,
        }))
    }
}
