//! Writes readings in the encodings that a gateway can damage, and reads them back.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    api::Api,
    failure::{Failure, Kind, Outcome},
};

const PLAIN_THING: &str = "plain";
const GZIP_THING: &str = "gzip";
const CSV_THING: &str = "csv";
pub const THINGS: [&str; 3] = [PLAIN_THING, GZIP_THING, CSV_THING];

const TEXT: &str = "Kühlraum 4 °C €";
const TEXT_IN_WINDOWS_1252: &[u8] = b"K\xfchlraum 4 \xb0C \x80";
const BINARY_ADVICE: &str = "A gateway or proxy treats binary bodies as text, as `sam local start-api` does. \
                             Make it pass them unchanged, or send only uncompressed UTF-8.";

/// Reads the thing's newest reading, and checks that its `note` is unchanged.
fn read_back(api: Api, thing: &str, note: &str, headers: &[(&str, &str)]) -> Outcome<Value> {
    let path = api.readings_path(thing, "?order=desc&limit=1");
    let reading = api.send("metrics", "GET", &path, headers, &[])?.json["items"][0].clone();
    if reading["note"] != note {
        return Err(Failure::unexpected(
            "the reading that was read back is not the one that was written",
        ));
    }
    Ok(reading)
}

/// Replaces the advice, unless the request was throttled. A plain reading has just worked, so the
/// binary body is the likely cause.
fn blame_binary(failure: Failure) -> Failure {
    if matches!(failure.kind, Kind::Status(429 | 503)) {
        failure
    } else {
        failure.with_advice(BINARY_ADVICE)
    }
}

/// Returns the time that the server gave the reading, so that no later check depends on this
/// machine's clock.
pub fn write_and_read(api: Api, thing_key: &str) -> Outcome<Timestamp> {
    let device = Api {
        token: thing_key,
        ..api
    };
    device.send_json(
        "metrics",
        "POST",
        &api.readings_path(PLAIN_THING, ""),
        &json!({"note": TEXT}),
    )?;
    let reading = read_back(api, PLAIN_THING, TEXT, &[])?;
    let time = reading["timestamp"]
        .as_str()
        .and_then(|time| time.parse().ok());
    time.ok_or_else(|| Failure::unexpected("the reading has no time"))
}

/// Sends gzip as `thingstead import` does.
pub fn gzip(api: Api) -> Outcome {
    // Long enough for the server to compress its reply too.
    let note = [TEXT; 100].join(";");
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    let body = encoder
        .write_all(json!({"note": note}).to_string().as_bytes())
        .and_then(|()| encoder.finish());
    let body = body.expect("writing to memory cannot fail");
    let headers = [
        ("content-type", "application/octet-stream"),
        ("content-encoding", "gzip"),
    ];
    api.send(
        "metrics",
        "POST",
        &api.readings_path(GZIP_THING, ""),
        &headers,
        &body,
    )
    .map_err(blame_binary)?;
    read_back(api, GZIP_THING, &note, &[("accept-encoding", "gzip")]).map_err(blame_binary)?;
    Ok("a gzipped request and a gzipped reply arrived whole".into())
}

/// Sends a file as the console does.
pub fn windows_1252(api: Api, time: Timestamp) -> Outcome {
    let body = [
        format!("timestamp,temperature,note\n{time},4,").as_bytes(),
        TEXT_IN_WINDOWS_1252,
        b"\n",
    ]
    .concat();
    let path = api.readings_path(CSV_THING, "?encoding=windows-1252");
    api.send(
        "metrics",
        "POST",
        &path,
        &[("content-type", "application/csv")],
        &body,
    )
    .map_err(blame_binary)?;
    read_back(api, CSV_THING, TEXT, &[]).map_err(blame_binary)?;
    Ok("a CSV file in Windows-1252, which is not UTF-8, arrived whole".into())
}
