//! Chooses the certificate authorities that calls to AWS trust.

use aws_sdk_dynamodb::config::SharedHttpClient;
use aws_smithy_http_client::{
    Connector,
    tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode},
};
use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use store::{Error, Result};

use super::partition::{STANDARD_DNS_SUFFIX, dns_suffix};

/// The five root certificates of Amazon Trust Services, which issues the certificates of AWS's
/// endpoints. Loading the operating system's hundred or more roots would double the time of a cold
/// start.
const AMAZON_ROOTS: &str = include_str!("amazon-roots.pem");
const PEM_END: &str = "-----END CERTIFICATE-----";

/// The authorities to trust in addition to Amazon's roots. No file is read until a client is built.
#[derive(Debug, Clone)]
pub struct TlsRoots {
    /// Whether to trust the operating system's authorities too.
    pub system_roots: bool,
    /// The path of a PEM file with further authorities.
    pub ca_bundle: Option<String>,
}

impl TlsRoots {
    /// The roots for a Lambda function. A partition with its own DNS suffix can have its own
    /// authorities, so there the operating system's roots are trusted too. `setting` looks up a
    /// variable, as [`super::env_var`] does.
    pub(super) fn for_lambda(region: &str, setting: &dyn Fn(&str) -> Option<String>) -> Self {
        Self {
            system_roots: dns_suffix(region) != STANDARD_DNS_SUFFIX,
            ca_bundle: setting("AWS_CA_BUNDLE"),
        }
    }

    /// Builds an HTTP client that trusts these roots, for use by an SDK client.
    pub fn http_client(&self) -> Result<SharedHttpClient> {
        let builder =
            aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring));
        Ok(builder.tls_context(self.context()?).build_https())
    }

    pub(super) fn connector(&self) -> Result<Connector> {
        Ok(Connector::builder()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .tls_context(self.context()?)
            .build())
    }

    fn context(&self) -> Result<TlsContext> {
        let mut roots = TrustStore::empty()
            .with_native_roots(self.system_roots)
            .with_pem_certificate(AMAZON_ROOTS);
        if let Some(path) = &self.ca_bundle {
            roots.add_pem_certificate(read_bundle(path)?);
        }
        TlsContext::builder()
            .with_trust_store(roots)
            .build()
            .map_err(Error::storage)
    }
}

/// Reads the valid certificates of a PEM file. Invalid certificates are dropped, because they would
/// make the SDK's HTTP client panic.
fn read_bundle(path: &str) -> Result<String> {
    let bundle_error =
        |cause: &str| Error::Unavailable(format!("the CA bundle {path} (AWS_CA_BUNDLE) {cause}"));
    let bytes =
        std::fs::read(path).map_err(|error| bundle_error(&format!("cannot be read: {error}")))?;
    let mut usable = String::new();
    for block in String::from_utf8_lossy(&bytes).split_inclusive(PEM_END) {
        let certificate = CertificateDer::from_pem_slice(block.as_bytes());
        if certificate.is_ok_and(|certificate| RootCertStore::empty().add(certificate).is_ok()) {
            usable.push_str(block);
            usable.push('\n');
        }
    }
    if usable.is_empty() {
        return Err(bundle_error("holds no certificate in PEM format"));
    }
    Ok(usable)
}
