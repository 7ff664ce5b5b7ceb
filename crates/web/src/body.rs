//! Request bodies: bounded, unpacked and decoded.

use std::{borrow::Cow, io::Read};

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
    http::{HeaderMap, HeaderName, StatusCode, header},
};
use flate2::read::MultiGzDecoder;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use series::{InputError, quote};
use store::Error;

use crate::{Problem, Result};

/// In base64 this still fits a Lambda's 6 MB event.
pub const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_DECOMPRESSED_BYTES: usize = 16 << 20;

/// On a request whose body the server did not keep: why. The request is still routed, so that its token is checked
/// first and its protocol words the refusal.
#[derive(Clone)]
pub struct RefusedBody(pub Problem);

/// On a request whose body API Gateway passed on as text, with U+FFFD for the bytes that were not UTF-8.
#[derive(Clone, Copy)]
pub(crate) enum BodyDamage {
    Gzip,
    Text { line: usize },
}

impl BodyDamage {
    /// A U+FFFD that the client sent looks the same as one of the gateway's, so it counts as damage too.
    pub fn find(text: &str) -> Option<Self> {
        // Of gzip's two magic bytes, only the first is valid UTF-8.
        if text.starts_with('\x1f') {
            return Some(Self::Gzip);
        }
        let (before, _) = text.split_once(char::REPLACEMENT_CHARACTER)?;
        Some(Self::Text {
            line: before.split('\n').count(),
        })
    }
}

impl From<BodyDamage> for Problem {
    fn from(damaged: BodyDamage) -> Self {
        let cause = match damaged {
            BodyDamage::Gzip => "this gzip body is damaged".to_owned(),
            BodyDamage::Text { line } => format!("line {line} has U+FFFD, the mark of a lost byte"),
        };
        let detail = format!(
            "{cause}: API Gateway reads a body of this content type as UTF-8, and replaces all other bytes. \
             Send it as `application/octet-stream`, or CSV as `application/csv`"
        );
        Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "damaged_body", detail)
    }
}

pub struct Body {
    bytes: Bytes,
    /// In lower case and without parameters. Empty if none was given.
    pub media_type: String,
}

impl Body {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn text(&self) -> Result<Cow<'_, str>> {
        Ok(formats::decode(&self.bytes)?)
    }

    /// The bytes, if the body is a table: by its type, or where that promises nothing, by having lines that are not JSON.
    pub fn as_table(&self) -> Option<&[u8]> {
        let is_declared = ["csv", "tab-separated-values", "vnd.ms-excel"]
            .iter()
            .any(|end| self.media_type.ends_with(end));
        let is_likely = || {
            let head = self
                .bytes
                .iter()
                .take(64 << 10)
                .filter(|byte| (1..0x80).contains(*byte));
            let head: String = head.map(|byte| char::from(*byte)).collect();
            !formats::json::is_json(&head)
                && head.trim().contains(['\r', '\n'])
                && head.contains([',', ';', '\t', '|'])
        };
        (is_declared || (self.has_generic_media_type() && is_likely())).then_some(&self.bytes)
    }

    /// curl's default promises nothing.
    fn has_generic_media_type(&self) -> bool {
        [
            "",
            "application/x-www-form-urlencoded",
            "application/octet-stream",
            "text/plain",
        ]
        .contains(&self.media_type.as_str())
    }

    /// Refuses a type that promises something other than JSON.
    pub fn require_json(&self) -> Result<()> {
        let media_type = self.media_type.as_str();
        let is_json = media_type.ends_with("json")
            || media_type.ends_with("jsonl")
            || media_type.ends_with("jsonlines");
        if self.has_generic_media_type()
            || (is_json && !media_type.contains("senml") && !media_type.contains("json-patch"))
        {
            return Ok(());
        }
        let way_out = "send `application/json`, or readings as `text/csv`; for a file, curl needs --data-binary";
        Err(Problem::unsupported_media_type(format!(
            "{} is not accepted here; {way_out}",
            quote(media_type)
        )))
    }
}

/// The body as it was sent.
pub(crate) async fn receive(body: axum::body::Body) -> Result<Bytes> {
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Problem::body_too_large()),
        Err(_) => Err(Problem::body_truncated()),
    }
}

impl Problem {
    pub fn body_too_large() -> Self {
        Error::TooLarge("a body has at most 4 MiB as sent; split it, or send it gzipped".into())
            .into()
    }

    pub fn body_truncated() -> Self {
        Error::Malformed(InputError::new("the body broke off before its end")).into()
    }
}

fn first_token(headers: &HeaderMap, name: HeaderName) -> String {
    let value = headers
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()))
        .unwrap_or_default();
    value
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

fn gunzip(packed: &[u8]) -> Result<Bytes, Error> {
    let mut unpacked = Vec::new();
    let read = MultiGzDecoder::new(packed)
        .take(MAX_DECOMPRESSED_BYTES as u64 + 1)
        .read_to_end(&mut unpacked);
    read.map_err(|error| {
        Error::Malformed(InputError::new(format!(
            "the body is not valid gzip: {error}"
        )))
    })?;
    if unpacked.len() > MAX_DECOMPRESSED_BYTES {
        return Err(Error::TooLarge(
            "a body has at most 16 MiB once unpacked; split it".into(),
        ));
    }
    Ok(unpacked.into())
}

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        if let Some(RefusedBody(problem)) = parts.extensions.remove() {
            return Err(problem);
        }
        if let Some(damaged) = parts.extensions.remove::<BodyDamage>() {
            return Err(damaged.into());
        }
        let sent = receive(body).await?;
        let bytes = match first_token(&parts.headers, header::CONTENT_ENCODING).as_str() {
            // Some clients put `Content-Encoding` on every request, also on one that has no body.
            _ if sent.is_empty() => sent,
            "" | "identity" if !sent.starts_with(&[0x1f, 0x8b]) => sent,
            "" | "identity" | "gzip" | "x-gzip" => gunzip(&sent)?,
            other => {
                return Err(Problem::unsupported_media_type(format!(
                    "the encoding {} is not supported; use gzip",
                    quote(other)
                )));
            }
        };
        Ok(Self {
            bytes,
            media_type: first_token(&parts.headers, header::CONTENT_TYPE),
        })
    }
}

/// A body for a protocol that refuses bad lines one by one, and stores the others.
pub struct LinesBody(pub Body);

impl<S: Sync> FromRequest<S> for LinesBody {
    type Rejection = Problem;

    async fn from_request(mut request: Request, state: &S) -> Result<Self> {
        let Some(BodyDamage::Text { .. }) = request.extensions().get::<BodyDamage>() else {
            return Body::from_request(request, state).await.map(Self);
        };
        request.extensions_mut().remove::<BodyDamage>();
        let body = Body::from_request(request, state).await?;
        // With an invalid byte back in the place of each U+FFFD, the parser refuses those lines as it would
        // without a gateway.
        let text = body.text()?;
        let intact_parts =
            Vec::from_iter(text.split(char::REPLACEMENT_CHARACTER).map(str::as_bytes));
        Ok(Self(Body {
            bytes: intact_parts.join(&0xff).into(),
            media_type: body.media_type.clone(),
        }))
    }
}
