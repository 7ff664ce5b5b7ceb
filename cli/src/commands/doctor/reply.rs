//! An HTTP reply, as the doctor's checks inspect it.

use serde_json::Value;
use ureq::http::HeaderMap;

/// A reply of any status, with its whole body.
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
