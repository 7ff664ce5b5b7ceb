//! The image formats that a logo can have. None of them can hold a script.

use base64::{Engine, engine::general_purpose::STANDARD};
use store::{Error, Result};

const MAX_BYTES: usize = 128 * 1024;
const WRONG_FORMAT: &str = "a logo is a PNG, JPEG or WebP image. SVG is refused because it can \
    hold a script; convert it to PNG, or choose it in the console, which converts it";

/// A logo's bytes, and the media type that they show.
pub struct Image {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Image {
    /// `None` unless the bytes start as one of the formats does.
    pub(crate) fn recognize(bytes: Vec<u8>) -> Option<Self> {
        let media_type = media_type_of(&bytes)?;
        Some(Self { media_type, bytes })
    }

    /// Reads a `data:` URL. The bytes decide the format, whichever image type the URL names.
    /// `property` is what errors call the logo.
    pub(crate) fn from_data_url(url: &str, property: &str) -> Result<Self> {
        let invalid = |detail: &str| Error::invalid(property, detail);
        if url.starts_with("data:image/svg") {
            return Err(invalid(WRONG_FORMAT));
        }
        let (_, encoded) = url
            .strip_prefix("data:image/")
            .and_then(|rest| rest.split_once(";base64,"))
            .ok_or_else(|| {
                invalid(
                    "give a new logo as `data:image/png;base64,...`; \
                     the only other value allowed is the path of the present logo",
                )
            })?;
        // The `base64` command breaks its output into lines.
        let encoded = String::from_iter(encoded.split_ascii_whitespace());
        let bytes = STANDARD
            .decode(encoded)
            .map_err(|_| invalid("the text after `base64,` is not valid base64"))?;
        if bytes.len() > MAX_BYTES {
            return Err(Error::TooLarge(format!(
                "a logo has at most {} KiB, and this one has {}; scale it down",
                MAX_BYTES / 1024,
                bytes.len().div_ceil(1024)
            )));
        }
        Self::recognize(bytes).ok_or_else(|| invalid(WRONG_FORMAT))
    }
}

/// The form in which the API takes an image. Fails for a format that a logo cannot have.
pub fn data_url(bytes: &[u8]) -> Result<String, &'static str> {
    let media_type = media_type_of(bytes).ok_or(WRONG_FORMAT)?;
    Ok(format!(
        "data:{media_type};base64,{}",
        STANDARD.encode(bytes)
    ))
}

fn media_type_of(bytes: &[u8]) -> Option<&'static str> {
    if bytes.starts_with(b"\x89PNG\r\n\x1a\n") {
        Some("image/png")
    } else if bytes.starts_with(b"\xff\xd8\xff") {
        Some("image/jpeg")
    } else if bytes.starts_with(b"RIFF") && bytes.get(8..12) == Some(b"WEBP".as_slice()) {
        Some("image/webp")
    } else {
        None
    }
}
