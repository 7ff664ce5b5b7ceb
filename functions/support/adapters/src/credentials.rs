//! Finds the key, domain and thing in a request of any protocol, so that the local server can
//! identify the sender before a handler runs.

use axum::http::request::Parts;
use serde::Deserialize;
use shared::models::Secret;
use store::Name;

use crate::request::{Params, header_key};

/// The parameters that can hold a key: `p` for InfluxDB, and the others for ThingSpeak.
const KEY_PARAMS: [&str; 5] = ["p", "write_api_key", "api_key", "key", "apikey"];

#[derive(Deserialize)]
struct ThingSpeakKeys {
    write_api_key: Option<String>,
    api_key: Option<String>,
}

/// Every key in the request's headers, query or path. The keys are not verified.
pub fn presented_keys(parts: &Parts) -> Vec<Secret> {
    let params = Params::from_query(parts);
    let in_headers = ["x-thingspeakapikey", "thingspeakapikey"]
        .map(|name| parts.headers.get(name)?.to_str().ok());
    let in_query = KEY_PARAMS.map(|name| params.get(name));
    let in_path = segment_after(parts, "/api/v1/").map(percent_decode);
    let mut keys = Vec::from_iter(in_path.and_then(|text| Secret::parse(&text)));
    keys.extend(header_key(&parts.headers));
    keys.extend(
        in_headers
            .into_iter()
            .chain(in_query)
            .flatten()
            .filter_map(|text| Secret::parse(text.trim())),
    );
    keys
}

/// Whether the route's protocol also takes a key inside the body.
pub fn takes_key_in_body(parts: &Parts) -> bool {
    let path = parts.uri.path();
    path.starts_with("/channels/")
        || ["/update", "/update.json", "/query", "/influx/query"].contains(&path)
}

/// The unverified key in a form, or in ThingSpeak's JSON.
pub fn key_in_body(body: &[u8]) -> Option<Secret> {
    if let Ok(keys) = serde_json::from_slice::<ThingSpeakKeys>(body) {
        return Secret::parse(&keys.write_api_key.or(keys.api_key)?);
    }
    let mut form = Params::default();
    form.add_form(body);
    Secret::parse(form.any(&KEY_PARAMS)?.trim())
}

/// The thing that the request names in its path.
pub fn named_thing(parts: &Parts) -> Option<Name> {
    let (_, in_domain) = parts
        .uri
        .path()
        .strip_prefix("/v1/domains/")?
        .split_once('/')?;
    percent_decode(in_domain.strip_prefix("things/")?.split('/').next()?)
        .parse()
        .ok()
}

/// The domain that the request names, in its path or as InfluxDB's database.
pub fn named_domain(parts: &Parts) -> Option<Name> {
    if let Some(domain) = segment_after(parts, "/v1/domains/") {
        return percent_decode(domain).parse().ok();
    }
    Params::from_query(parts)
        .any(&["db", "bucket"])?
        .split('/')
        .next()?
        .parse()
        .ok()
}

fn segment_after<'a>(parts: &'a Parts, prefix: &str) -> Option<&'a str> {
    parts.uri.path().strip_prefix(prefix)?.split('/').next()
}

fn percent_decode(segment: &str) -> String {
    percent_encoding::percent_decode_str(segment)
        .decode_utf8_lossy()
        .into_owned()
}
