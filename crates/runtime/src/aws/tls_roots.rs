//! Which certificate authorities a call to AWS trusts.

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

/// The five roots of Amazon Trust Services, which issue AWS's endpoints their certificates. Reading
/// the system's hundred and more would double a cold start.
const AMAZON_ROOTS: &str = include_str!("amazon-roots.pem");
const PEM_END: &str = "-----END CERTIFICATE-----";

/// Amazon's roots, and whichever others are asked for. No file is read until a client is made.
#[derive(Debug, Clone)]
pub struct TlsRoots {
    /// Whether the operating system's authorities count too.
    pub system_roots: bool,
    /// The path of a PEM file with further authorities.
    pub ca_bundle: Option<String>,
}

impl TlsRoots {
    /// For a Lambda. Partitions with other host names can have authorities of their own, which Lambda's
    /// operating system there trusts. `setting` looks up a variable, as [`super::env_var`] does.
    pub(super) fn for_lambda(region: &str, setting: &dyn Fn(&str) -> Option<String>) -> Self {
        Self {
            system_roots: dns_suffix(region) != STANDARD_DNS_SUFFIX,
            ca_bundle: setting("AWS_CA_BUNDLE"),
        }
    }

    /// For the SDK's clients.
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

/// The usable certificates of a PEM file. The SDK's HTTP client panics on any other.
fn read_bundle(path: &str) -> Result<String> {
    let refusal =
        |cause: &str| Error::Unavailable(format!("the CA bundle {path} (AWS_CA_BUNDLE) {cause}"));
    let bytes =
        std::fs::read(path).map_err(|error| refusal(&format!("cannot be read: {error}")))?;
    let mut usable = String::new();
    for block in String::from_utf8_lossy(&bytes).split_inclusive(PEM_END) {
        let certificate = CertificateDer::from_pem_slice(block.as_bytes());
        if certificate.is_ok_and(|certificate| RootCertStore::empty().add(certificate).is_ok()) {
            usable.push_str(block);
            usable.push('\n');
        }
    }
    if usable.is_empty() {
        return Err(refusal("holds no certificate in PEM format"));
    }
    Ok(usable)
}
