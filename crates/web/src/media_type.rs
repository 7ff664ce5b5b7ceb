//! Reads the headers that describe a request's body.

use std::borrow::Cow;

use axum::http::{HeaderMap, HeaderName, header};
use mime::Mime;

/// The media type in `Content-Type`, in lower case and without parameters. It is empty if the
/// header is missing.
pub(crate) fn media_type(headers: &HeaderMap) -> String {
    let value = header_text(headers, header::CONTENT_TYPE);
    match value.parse::<Mime>() {
        Ok(parsed) => parsed.essence_str().to_owned(),
        // Devices send invalid values such as `json` or `application/json; utf-8`, which are
        // accepted too.
        Err(_) => without_parameters(&value),
    }
}

/// The value of `Content-Encoding`, in lower case. It is empty if the header is missing.
pub(crate) fn content_encoding(headers: &HeaderMap) -> String {
    without_parameters(&header_text(headers, header::CONTENT_ENCODING))
}

/// Whether the media type says nothing about the format. Form encoding counts as generic, because
/// curl sends it by default.
pub(crate) fn is_generic(media_type: &str) -> bool {
    let generic_types = [
        mime::APPLICATION_WWW_FORM_URLENCODED,
        mime::APPLICATION_OCTET_STREAM,
        mime::TEXT_PLAIN,
    ];
    media_type.is_empty()
        || generic_types
            .iter()
            .any(|generic| generic.essence_str() == media_type)
}

fn header_text(headers: &HeaderMap, name: HeaderName) -> Cow<'_, str> {
    headers
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .unwrap_or_default()
}

fn without_parameters(value: &str) -> String {
    let before_parameters = value.split(';').next().unwrap_or_default();
    before_parameters.trim().to_ascii_lowercase()
}
