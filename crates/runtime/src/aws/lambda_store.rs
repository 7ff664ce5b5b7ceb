//! Connects a Lambda function to its tables.

use aws_sdk_dynamodb::config::{Builder, Region};
use store::{Clock, Error, Result, Store, client, schema::DEFAULT_PREFIX};

use super::{TlsRoots, env_var, environment::lambda_credentials};

/// Builds the [`Store`] of a Lambda function from its environment variables.
///
/// Lambda provides the region and the credentials there. Skipping the SDK's other providers makes
/// the build smaller and the cold start faster.
pub fn lambda_store() -> Result<Store> {
    lambda_store_with(&env_var)
}

/// Like [`lambda_store`], but looks the variables up with `setting`.
pub fn lambda_store_with(setting: &dyn Fn(&str) -> Option<String>) -> Result<Store> {
    let region = setting("AWS_REGION").or_else(|| setting("AWS_DEFAULT_REGION"));
    let region = region.ok_or_else(|| Error::storage("AWS_REGION is not set"))?;
    let mut config = Builder::new()
        .http_client(TlsRoots::for_lambda(&region, setting).http_client()?)
        .region(Region::new(region))
        .credentials_provider(lambda_credentials(setting));
    config.set_endpoint_url(
        setting("AWS_ENDPOINT_URL_DYNAMODB").or_else(|| setting("AWS_ENDPOINT_URL")),
    );
    let prefix = setting("THINGSTEAD_TABLE_PREFIX").unwrap_or_else(|| DEFAULT_PREFIX.into());
    Ok(Store::new(client(config), &prefix, Clock::system()))
}
