//! Receives request bodies: limits their size, decompresses them and checks their media type.

use std::{borrow::Cow, io::Read};

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
    http::StatusCode,
};
use flate2::read::MultiGzDecoder;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use series::{InputError, quote};
use store::Error;

use crate::{Problem, Result, media_type};

/// The largest body as sent. Encoded in base64, it still fits Lambda's 6 MB limit for an event.
pub const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_DECOMPRESSED_BYTES: usize = 16 << 20;
/// How much of a body is examined to guess whether it is a table.
const SNIFF_BYTES: usize = 64 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A request extension that says why the server discarded the body. The request is still routed, so
/// that its token is checked first, and so that the error has the format of the route's protocol.
#[derive(Clone)]
pub struct RefusedBody(pub Problem);

/// A request extension for a body that API Gateway decoded as text, replacing the bytes that were
/// not UTF-8 with U+FFFD.
#[derive(Clone, Copy)]
pub(crate) enum BodyDamage {
    Gzip,
    Text { line: usize },
}

impl BodyDamage {
    /// Looks for damage in a body that arrived as text. A U+FFFD that the client sent cannot be
    /// told from a replacement, so it counts as damage too.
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
    fn from(damage: BodyDamage) -> Self {
        let cause = match damage {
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

/// Extracts a request's body, and decompresses it if it is gzip.
pub struct Body {
    bytes: Bytes,
    /// The media type, in lower case and without parameters. It is empty if the request has none.
    pub media_type: String,
}

impl Body {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Decodes the body as text.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        Ok(formats::decode(&self.bytes)?)
    }

    /// Returns the bytes if the body is a table such as CSV. The media type decides, unless it is
    /// generic. Then the content decides.
    pub fn as_table(&self) -> Option<&[u8]> {
        let is_declared_table = ["csv", "tab-separated-values", "vnd.ms-excel"]
            .iter()
            .any(|suffix| self.media_type.ends_with(suffix));
        let is_table = is_declared_table
            || (media_type::is_generic(&self.media_type) && self.looks_like_table());
        is_table.then_some(&self.bytes)
    }

    /// Whether the body starts with several lines that contain a delimiter and are not JSON.
    fn looks_like_table(&self) -> bool {
        // Keep only ASCII without NUL, so that the test also works for UTF-16.
        let head: String = self
            .bytes
            .iter()
            .take(SNIFF_BYTES)
            .filter(|byte| (1..0x80).contains(*byte))
            .map(|byte| char::from(*byte))
            .collect();
        !formats::json::is_json(&head)
            && head.trim().contains(['\r', '\n'])
            && head.contains([',', ';', '\t', '|'])
    }

    /// Refuses the body unless its media type is generic, JSON or JSON Lines.
    pub fn require_json(&self) -> Result<()> {
        let media_type = self.media_type.as_str();
        let is_json = media_type.ends_with("json")
            || media_type.ends_with("jsonl")
            || media_type.ends_with("jsonlines");
        let has_other_meaning = media_type.contains("senml") || media_type.contains("json-patch");
        if media_type::is_generic(media_type) || (is_json && !has_other_meaning) {
            return Ok(());
        }
        let advice = "send `application/json`, or readings as `text/csv`; for a file, curl needs --data-binary";
        Err(Problem::unsupported_media_type(format!(
            "{} is not accepted here; {advice}",
            quote(media_type)
        )))
    }
}

/// Reads the whole body as it was sent, up to [`MAX_BODY_BYTES`].
pub(crate) async fn receive(body: axum::body::Body) -> Result<Bytes> {
    match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Problem::body_too_large()),
        Err(_) => Err(Problem::body_truncated()),
    }
}

impl Problem {
    /// The reply to a body that is larger than [`MAX_BODY_BYTES`].
    pub fn body_too_large() -> Self {
        Error::TooLarge("a body has at most 4 MiB as sent; split it, or send it gzipped".into())
            .into()
    }

    /// The reply to a body whose transfer failed before its end.
    pub fn body_truncated() -> Self {
        Error::Malformed(InputError::new("the body broke off before its end")).into()
    }
}

fn gunzip(compressed: &[u8]) -> Result<Bytes, Error> {
    let mut decompressed = Vec::new();
    let read = MultiGzDecoder::new(compressed)
        .take(MAX_DECOMPRESSED_BYTES as u64 + 1)
        .read_to_end(&mut decompressed);
    read.map_err(|error| {
        Error::Malformed(InputError::new(format!(
            "the body is not valid gzip: {error}"
        )))
    })?;
    if decompressed.len() > MAX_DECOMPRESSED_BYTES {
        return Err(Error::TooLarge(
            "a body has at most 16 MiB once unpacked; split it".into(),
        ));
    }
    Ok(decompressed.into())
}

impl<S: Sync> FromRequest<S> for Body {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        if let Some(RefusedBody(problem)) = parts.extensions.remove() {
            return Err(problem);
        }
        if let Some(damage) = parts.extensions.remove::<BodyDamage>() {
            return Err(damage.into());
        }
        let sent = receive(body).await?;
        let bytes = match media_type::content_encoding(&parts.headers).as_str() {
            // Some clients put `Content-Encoding` on every request, even if it has no body.
            _ if sent.is_empty() => sent,
            "" | "identity" if !sent.starts_with(&GZIP_MAGIC) => sent,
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
            media_type: media_type::media_type(&parts.headers),
        })
    }
}

/// Like [`Body`], for a protocol that refuses invalid lines and stores the rest. Text that API
/// Gateway damaged fails only the affected lines, instead of the whole request.
pub struct LinesBody(pub Body);

impl<S: Sync> FromRequest<S> for LinesBody {
    type Rejection = Problem;

    async fn from_request(mut request: Request, state: &S) -> Result<Self> {
        let Some(BodyDamage::Text { .. }) = request.extensions().get::<BodyDamage>() else {
            return Body::from_request(request, state).await.map(Self);
        };
        request.extensions_mut().remove::<BodyDamage>();
        let body = Body::from_request(request, state).await?;
        // Replace each U+FFFD with a byte that is invalid in UTF-8. The parser then refuses those
        // lines, as it would without a gateway.
        let text = body.text()?;
        let intact_parts =
            Vec::from_iter(text.split(char::REPLACEMENT_CHARACTER).map(str::as_bytes));
        Ok(Self(Body {
            bytes: intact_parts.join(&0xff).into(),
            media_type: body.media_type.clone(),
        }))
    }
}
