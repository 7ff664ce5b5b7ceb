//! Finds credentials where the AWS CLI and the SAM CLI find them.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use aws_config::{
    SdkConfig,
    credential_process::CredentialProcessProvider,
    profile::{ProfileFileCredentialsProvider, ProfileSet},
    provider_config::ProviderConfig,
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider, future},
};
use runtime::aws::env_var;
use store::behavior_version;

use super::endpoints::{has_emulated_tables, may_call};

/// Credentials that expire within this time are loaded again.
const REFRESH_MARGIN: Duration = Duration::from_secs(300);

/// Profile settings that make the SDK call AWS to load credentials, each with the SDK's id of the
/// service that is called.
const REMOTE_SOURCES: [(&str, &str); 4] = [
    ("role_arn", "STS"),
    ("sso_session", "SSO"),
    ("sso_start_url", "SSO"),
    ("login_session", "Signin"),
];

/// Credentials that are loaded before the first call to DynamoDB. A `credential_process` that asks
/// for a password would exceed the call's timeout, and its failure would look like a DynamoDB
/// error.
#[derive(Debug)]
pub struct Preloaded {
    pub first: Credentials,
    source: SharedCredentialsProvider,
}

impl ProvideCredentials for Preloaded {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        if self
            .first
            .expiry()
            .is_some_and(|expiry| expiry < SystemTime::now() + REFRESH_MARGIN)
        {
            return self.source.provide_credentials();
        }
        future::ProvideCredentials::ready(Ok(self.first.clone()))
    }
}

/// Loads the credentials. `is_chosen` means that a flag or samconfig.toml named the profile. As in
/// SAM, such a profile takes precedence over keys in the environment.
pub async fn load(config: &SdkConfig, profiles: &ProfileSet, is_chosen: bool) -> Result<Preloaded> {
    let name = profiles.selected_profile();
    let has_keys_in_environment = env_var("AWS_ACCESS_KEY_ID").is_some();
    let uses_profile = is_chosen || !has_keys_in_environment;
    let source = if uses_profile && would_call_aws_for_emulator(config, profiles) {
        SharedCredentialsProvider::new(Credentials::new(
            "emulator",
            "emulator",
            None,
            None,
            "placeholder",
        ))
    } else if uses_profile && profiles.get("login_session").is_some() {
        from_aws_cli(name)?
    } else if is_chosen && has_keys_in_environment {
        from_profile(config, name)
    } else {
        config
            .credentials_provider()
            .context("the AWS SDK has no source of credentials")?
    };
    let first = source
        .provide_credentials()
        .await
        .with_context(|| advice(profiles))?;
    Ok(Preloaded { first, source })
}

/// Whether loading credentials would call AWS although DynamoDB is emulated. An emulator needs no
/// real credentials, and its user expects no call to AWS.
fn would_call_aws_for_emulator(config: &SdkConfig, profiles: &ProfileSet) -> bool {
    let from_profile = REMOTE_SOURCES
        .iter()
        .find(|(key, _)| profiles.get(key).is_some())
        .map(|(_, service)| *service);
    let service = from_profile.or(env_var("AWS_WEB_IDENTITY_TOKEN_FILE").map(|_| "STS"));
    has_emulated_tables(config) && service.is_some_and(|service| !may_call(config, service))
}

/// Asks the AWS CLI for the credentials of a profile that `aws login` wrote. The SDK's own support
/// for such profiles would add a client and an elliptic-curve library to the build.
fn from_aws_cli(profile: &str) -> Result<SharedCredentialsProvider> {
    // The profile's name becomes part of a shell command, so it must have no special characters.
    let is_plain = profile
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.@+/:".contains(c));
    ensure!(
        is_plain,
        "the profile {profile:?} uses `aws login`; give it a name of letters, digits and `-_.@+/:`"
    );
    let command = format!("aws configure export-credentials --format process --profile={profile}");
    Ok(SharedCredentialsProvider::new(
        CredentialProcessProvider::new(command),
    ))
}

fn from_profile(config: &SdkConfig, name: &str) -> SharedCredentialsProvider {
    let mut settings = ProviderConfig::without_region()
        .with_region(config.region().cloned())
        .with_behavior_version(Some(behavior_version()));
    if let Some(client) = config.http_client() {
        settings = settings.with_http_client(client);
    }
    let provider = ProfileFileCredentialsProvider::builder()
        .configure(&settings)
        .profile_name(name)
        .build();
    SharedCredentialsProvider::new(provider)
}

/// The error message for when no credentials could be loaded.
fn advice(profiles: &ProfileSet) -> String {
    let name = profiles.selected_profile();
    let has = |key| profiles.get(key).is_some();
    if has("sso_session") || has("sso_start_url") {
        format!(
            "the AWS profile `{name}` gave no credentials; run `aws sso login --profile {name}`"
        )
    } else if has("login_session") {
        format!("the AWS profile `{name}` gave no credentials; run `aws login --profile {name}`")
    } else {
        format!("neither the environment nor the AWS profile `{name}` gave credentials")
    }
}
