//! The SDK client's settings, the same against AWS and against an emulator.

mod secrets;

pub mod stream_state;

use std::time::Duration;

use aws_config::{
    BehaviorVersion, SdkConfig,
    environment::{EnvironmentVariableCredentialsProvider, EnvironmentVariableRegionProvider},
    meta::region::ProvideRegion,
};
use aws_sdk_dynamodb::{
    Client,
    config::{Builder, SharedHttpClient, retry::RetryConfig, timeout::TimeoutConfig},
};
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode};

pub use self::secrets::SecretSetting;
use crate::{Clock, Error, Result, Store, schema::DEFAULT_PREFIX};

/// The longest that one call takes, retries included. See [`crate::Budget`].
pub const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The five roots of Amazon Trust Services, which issue AWS's endpoints their certificates. Reading
/// the system's hundred and more would double a cold start.
const AMAZON_ROOTS: &str = include_str!("amazon-roots.pem");

fn behavior() -> BehaviorVersion {
    BehaviorVersion::v2026_12_14()
}

/// Adds the timeouts and retries that the functions' own time limits rely on.
pub fn client(config: Builder) -> Client {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(1))
        .operation_attempt_timeout(Duration::from_secs(3))
        .operation_timeout(CALL_TIMEOUT);
    let config = config
        .behavior_version(behavior())
        .retry_config(RetryConfig::standard().with_max_attempts(4).with_initial_backoff(Duration::from_millis(25)))
        .timeout_config(timeouts.build());
    Client::from_conf(config.build())
}

fn https(roots: TrustStore) -> Result<SharedHttpClient> {
    let tls = TlsContext::builder().with_trust_store(roots).build().map_err(Error::storage)?;
    let builder = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring));
    Ok(builder.tls_context(tls).build_https())
}

/// A variable of the environment. The template sets those that are not in use to empty text.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The store of a Lambda. Lambda puts the region and the credentials into the environment, and
/// looking no further keeps the SDK's other providers out of the binary and of the cold start.
pub async fn lambda_store() -> Result<Store> {
    let region = EnvironmentVariableRegionProvider::new().region().await;
    let mut config = Builder::new()
        .region(region.ok_or_else(|| Error::storage("AWS_REGION is not set"))?)
        .credentials_provider(EnvironmentVariableCredentialsProvider::new())
        .http_client(https(TrustStore::empty().with_pem_certificate(AMAZON_ROOTS))?);
    config.set_endpoint_url(setting("AWS_ENDPOINT_URL_DYNAMODB").or_else(|| setting("AWS_ENDPOINT_URL")));
    let prefix = setting("THINGSTEAD_TABLE_PREFIX").unwrap_or_else(|| DEFAULT_PREFIX.into());
    Ok(Store::new(client(config), &prefix, Clock::system()))
}

/// The usual AWS settings, trusting the system's certificates.
pub async fn sdk_config() -> Result<SdkConfig> {
    Ok(aws_config::defaults(behavior()).http_client(https(TrustStore::default())?).load().await)
}

/// The store that the usual AWS settings name, and where it is.
pub async fn configured_store(prefix: &str) -> Result<(Store, String)> {
    let config = sdk_config().await?;
    let no_region = || Error::Unavailable("no AWS region is set; set AWS_REGION, or give the profile one".into());
    let region = config.region().ok_or_else(no_region)?;
    let endpoint = std::env::var("AWS_ENDPOINT_URL_DYNAMODB").ok().or(config.endpoint_url().map(str::to_owned));
    let place = format!("{prefix}* in {region}{}", endpoint.map(|url| format!(" at {url}")).unwrap_or_default());
    Ok((Store::new(client(Builder::from(&config)), prefix, Clock::system()), place))
}
