//! The text of a token, which is shown once and never stored.

use sha2::{Digest, Sha256};
use store::random_hex;

/// The secret text of a token. It implements neither `Debug` nor `Display`, so that it cannot end up in a log.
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

    pub fn for_share() -> Self {
        Self::random("tss")
    }

    /// Stands for a device certificate. It contains spaces, so [`Self::parse`] refuses it and nobody can present it.
    pub fn for_certificate(domain: &str, thing: &str, certificate: &str) -> Self {
        Self(format!(
            "certificate {domain} {thing} {}",
            certificate.to_ascii_lowercase()
        ))
    }

    fn random(prefix: &str) -> Self {
        Self(format!("{prefix}_{}", random_hex::<32>()))
    }

    /// Accepts a token that a caller presents or imports. Commas are refused, because API Gateway joins repeated
    /// headers with them.
    pub fn parse(text: &str) -> Option<Self> {
        let fits = (16..=256).contains(&text.len())
            && text
                .bytes()
                .all(|byte| byte.is_ascii_graphic() && byte != b',');
        fits.then(|| Self(text.to_owned()))
    }

    /// The key of the token's item: the first 128 bits of the secret's SHA-256 hash, in hex.
    pub fn id(&self) -> String {
        hex::encode(&Sha256::digest(&self.0)[..16])
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }
}
