//! The AWS account that `init` and `serve --aws` use, loaded from the standard environment
//! variables and profiles.

mod credentials;
pub mod endpoints;

use anyhow::{Context, Result, bail};
use aws_config::{Region, SdkConfig, profile::ProfileSet};
use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};
use runtime::aws::{SignedClient, TlsRoots, env_var};
use store::{Clock, Store, behavior_version};

use self::endpoints::{endpoint, has_emulated_tables, may_call};

/// A Region and a profile that override the standard AWS settings.
#[derive(Default)]
pub struct AccountChoice {
    pub region: Option<String>,
    pub profile: Option<String>,
}

/// An AWS Region with credentials that are already loaded.
#[derive(Clone)]
pub struct Account {
    pub config: SdkConfig,
    pub region: String,
    /// The SAM CLI's default Region. Unlike the SDK, SAM ignores `AWS_REGION`.
    pub sam_region: Option<String>,
    /// The credentials from when the account was loaded. They are not refreshed.
    credentials: Credentials,
    trust: TlsRoots,
}

impl Account {
    pub async fn load(choice: &AccountChoice) -> Result<Self> {
        let profiles = load_profiles(choice).await?;
        let ca_bundle =
            env_var("AWS_CA_BUNDLE").or_else(|| profiles.get("ca_bundle").map(str::to_owned));
        let trust = TlsRoots {
            system_roots: true,
            ca_bundle,
        };
        let mut loader = aws_config::defaults(behavior_version()).http_client(trust.http_client()?);
        if let Some(profile) = &choice.profile {
            loader = loader.profile_name(profile);
        }
        if let Some(region) = &choice.region {
            loader = loader.region(Region::new(region.clone()));
        }
        let config = loader.load().await;
        let region = config
            .region()
            .context("no AWS region is set; set AWS_REGION, or give the profile one")?;
        let region = checked_region(region.as_ref())?;
        let sam_region =
            env_var("AWS_DEFAULT_REGION").or_else(|| profiles.get("region").map(str::to_owned));

        let provider = credentials::load(&config, &profiles, choice.profile.is_some()).await?;
        let credentials = provider.first.clone();
        let config = config
            .into_builder()
            .credentials_provider(SharedCredentialsProvider::new(provider))
            .build();
        Ok(Self {
            config,
            region,
            sam_region,
            credentials,
            trust,
        })
    }

    pub fn in_region(&self, region: &str) -> Result<Self> {
        let region = checked_region(region)?;
        let config = self
            .config
            .to_builder()
            .region(Region::new(region.clone()))
            .build();
        Ok(Self {
            config,
            region,
            ..self.clone()
        })
    }

    pub fn store(&self, table_prefix: &str) -> Store {
        Store::new(
            store::client((&self.config).into()),
            table_prefix,
            Clock::system(),
        )
    }

    /// Names the tables for a message, such as `iot-* in eu-west-1`.
    pub fn describe_tables(&self, table_prefix: &str) -> String {
        let endpoint = endpoint(&self.config, "DynamoDB")
            .map(|url| format!(" at {url}"))
            .unwrap_or_default();
        format!("{table_prefix}* in {}{endpoint}", self.region)
    }

    pub fn has_emulated_tables(&self) -> bool {
        has_emulated_tables(&self.config)
    }

    /// A CloudFormation client, or `None` if [`may_call`] forbids calling the service.
    pub fn cloudformation(&self) -> Option<SignedClient> {
        may_call(&self.config, "CloudFormation").then(|| SignedClient {
            name: "cloudformation",
            region: self.region.clone(),
            endpoint: endpoint(&self.config, "CloudFormation"),
            credentials: self.credentials.clone(),
            trust: self.trust.clone(),
        })
    }
}

async fn load_profiles(choice: &AccountChoice) -> Result<ProfileSet> {
    let name = choice.profile.clone().map(Into::into);
    // The defaults are the real file system, the real environment and the usual two files.
    let loaded = aws_config::profile::load(
        &Default::default(),
        &Default::default(),
        &Default::default(),
        name,
    )
    .await;
    let profiles = loaded.context("the AWS config or credentials file cannot be read")?;
    if let Some(name) = choice
        .profile
        .as_ref()
        .filter(|name| profiles.get_profile(name).is_none())
    {
        bail!(
            "there is no AWS profile `{name}`; `aws configure list-profiles` lists those that exist"
        );
    }
    Ok(profiles)
}

/// Validates a Region's name, because it becomes part of the host name that receives signed
/// requests.
fn checked_region(region: &str) -> Result<String> {
    if region.is_empty()
        || !region
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    {
        bail!("{region:?} is not the name of an AWS Region, such as eu-west-1");
    }
    Ok(region.to_owned())
}
