//! An uplink from any network server, and how it is stored as a reading.

use axum::{Json, http::HeaderMap};
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;
use series::{Fields, InputError, Number, Value};
use shared::access::{Access, WriteReadings};
use store::Error;
use utoipa::ToSchema;
use web::{Body, ErrorEntry, KeyAuth, Result};

use super::{application, decoded};
use crate::{ingest, request::header_key};

/// The outcome of a webhook event.
#[derive(Default, Serialize, ToSchema)]
pub struct EventReceipt {
    /// 1 if the event was an uplink and was stored, otherwise 0.
    stored: usize,
    /// Why the uplink, or a part of it, was not stored as it was sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<ErrorEntry>)]
    errors: Vec<InputError>,
}

/// The signal quality at one gateway. Both network servers omit values that are zero.
#[derive(Deserialize)]
pub struct Reception {
    rssi: Option<f64>,
    channel_rssi: Option<f64>,
    #[serde(default)]
    snr: f64,
}

/// What the network server calls a device.
pub struct DeviceName {
    /// Tells apart the devices that write to one thing.
    pub eui: String,
    pub name: String,
}

/// A message from a device.
pub struct Uplink {
    pub device: String,
    /// Set if `device` is unique only within its application.
    pub application: Option<String>,
    pub display_name: Option<DeviceName>,
    pub time: Option<String>,
    /// The output of the payload decoder.
    pub decoded: Option<Box<RawValue>>,
    /// Whether the network server reports warnings from the decoder.
    pub has_decoder_warnings: bool,
    /// The raw payload, in base64.
    pub payload: Option<String>,
    pub frame_count: u64,
    pub port: u64,
    pub receptions: Vec<Reception>,
}

pub async fn authenticate(
    key_auth: &KeyAuth,
    headers: &HeaderMap,
) -> Result<Access<WriteReadings>> {
    let key = header_key(headers).ok_or(Error::Unauthenticated)?;
    Ok(ingest::retry_on_outage(|| key_auth.access(&key, None)).await?)
}

pub fn parse_event<T: DeserializeOwned>(body: &Body) -> Result<T> {
    let malformed = |cause| {
        Error::Malformed(InputError::new(format!(
            "{cause}; set the webhook's format to JSON"
        )))
    };
    Ok(serde_json::from_slice(body.bytes()).map_err(malformed)?)
}

impl Uplink {
    /// The decoded fields, followed by the frame's metadata. If the decoder has already used a name
    /// such as `rssi`, the frame's field gets the prefix `lora.`.
    fn fields(&self, rejected_time: Option<&str>, errors: &mut Vec<InputError>) -> Fields {
        let mut fields = self
            .decoded
            .as_deref()
            .map(|output| decoded::fields(output, errors))
            .unwrap_or_default();
        // Keep the raw payload if decoding may have failed, so that it can be decoded again later.
        let keeps_payload =
            self.has_decoder_warnings || !errors.is_empty() || decoded::shows_failure(&fields);
        fields.retain(|_, value| *value != Value::Null);

        let signals = self.receptions.iter().filter_map(|reception| {
            Some((reception.rssi.or(reception.channel_rssi)?, reception.snr))
        });
        let strongest = signals.max_by(|a, b| a.0.total_cmp(&b.0));
        let number = |value: f64| Number::try_from_f64(value).ok().map(Value::Number);
        let frame = [
            (
                "payload",
                self.payload
                    .clone()
                    .filter(|bytes| keeps_payload && !bytes.is_empty())
                    .map(Value::Text),
            ),
            ("rssi", strongest.and_then(|(rssi, _)| number(rssi))),
            ("snr", strongest.and_then(|(_, snr)| number(snr))),
            ("f_cnt", Some(self.frame_count.into())),
            ("f_port", Some(self.port.into())),
            (
                "received_at",
                rejected_time.map(|time| Value::Text(time.to_owned())),
            ),
        ];
        for (name, value) in frame {
            let Some(value) = value else { continue };
            let name = if fields.contains_key(name) {
                format!("lora.{name}")
            } else {
                name.to_owned()
            };
            fields.entry(name).or_insert(value);
        }
        fields
    }

    /// Stores the uplink. If its time is missing or unacceptable, it gets the time of arrival.
    pub async fn store(self, access: &Access<WriteReadings>) -> Result<Json<EventReceipt>> {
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
        if let Some(DeviceName { eui, name }) = &self.display_name {
            device
                .metadata
                .follow_device_name(&device.sent_name, eui, name);
        }
        let reading = ingest::entry(0, Some(device.name().to_string()), at, fields);
        let written = ingest::store(access, vec![Ok(reading)], arrival).await?;
        errors.extend(written.errors);
        // If saving the name and label fails, the next uplink tries again.
        if let Err(error) = device.metadata.save(access).await {
            errors.push(InputError::new(error));
        }
        Ok(Json(EventReceipt {
            stored: written.stored,
            errors,
        }))
    }
}
