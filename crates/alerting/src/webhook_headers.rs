//! Validates the headers that an admin adds to a webhook. No error quotes a value, since values are
//! credentials.

use std::collections::{BTreeMap, BTreeSet};

use store::{Error, Result};
use ureq::http::HeaderName;

const MAX_HEADERS: usize = 10;
const MAX_NAME_BYTES: usize = 64;
/// Many servers refuse a request whose headers take over 8 KiB.
const MAX_TOTAL_BYTES: usize = 4_096;
/// These headers sign the request, describe its body, or control the connection.
const RESERVED_PREFIXES: [&str; 3] = ["webhook-", "content-", "proxy-"];
const RESERVED_NAMES: [&str; 8] = [
    "connection",
    "expect",
    "host",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(crate) fn check(headers: &BTreeMap<String, String>) -> Result<()> {
    let invalid = |detail: String| Err(Error::invalid("headers", detail));
    let sizes = headers.iter().map(|(name, value)| name.len() + value.len());
    if headers.len() > MAX_HEADERS || sizes.sum::<usize>() > MAX_TOTAL_BYTES {
        return invalid(format!(
            "a webhook has at most {MAX_HEADERS} headers, of {MAX_TOTAL_BYTES} bytes in all"
        ));
    }
    let mut seen = BTreeSet::new();
    for (name, value) in headers {
        if name.len() > MAX_NAME_BYTES || name.parse::<HeaderName>().is_err() {
            return invalid(format!(
                "a name has 1 to {MAX_NAME_BYTES} letters, digits and dashes, such as `X-Api-Key`"
            ));
        }
        let lower_case = name.to_ascii_lowercase();
        if is_reserved(&lower_case) {
            return invalid(format!(
                "`{name}` is reserved, because it signs or frames the request"
            ));
        }
        if !seen.insert(lower_case) {
            return invalid(format!("`{name}` is given twice; names ignore case"));
        }
        if value.trim().is_empty() || !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return invalid(format!(
                "the value of `{name}` must be one line of printable ASCII, and not empty"
            ));
        }
    }
    Ok(())
}

fn is_reserved(name: &str) -> bool {
    RESERVED_NAMES.contains(&name)
        || RESERVED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
}
