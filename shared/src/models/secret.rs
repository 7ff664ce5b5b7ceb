//! The text of a token, which is shown once and never stored.

use sha2::{Digest, Sha256};
use store::random_hex;

/// Has no `Debug` or `Display`, so that it cannot slip into a log.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn for_user() -> Self {
        Self::random("tsu")
    }

    pub fn for_domain() -> Self {
        Self::random("tsd")
    }

    pub fn for_thing() -> Self {
        Self::random("tst")
    }

    pub fn for_link() -> Self {
        Self::random("tsl")
    }

    /// It has spaces, so [`Self::parse`] refuses it and nobody can present it as a token.
    pub fn for_certificate(domain: &str, thing: &str, certificate: &str) -> Self {
        Self(format!(
            "certificate {domain} {thing} {}",
            certificate.to_ascii_lowercase()
        ))
    }

    fn random(prefix: &str) -> Self {
        Self(format!("{prefix}_{}", random_hex::<32>()))
    }

    /// A token as presented or adopted. No comma: that is how a gateway joins repeated headers.
    pub fn parse(text: &str) -> Option<Self> {
        let fits = (16..=256).contains(&text.len())
            && text
                .bytes()
                .all(|byte| byte.is_ascii_graphic() && byte != b',');
        fits.then(|| Self(text.to_owned()))
    }

    /// The key of its item: the first 128 bits of its SHA-256.
    pub fn id(&self) -> String {
        hex::encode(&Sha256::digest(&self.0)[..16])
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}
