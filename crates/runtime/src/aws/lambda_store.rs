//! Connects a Lambda to its tables.

use aws_sdk_dynamodb::config::{Builder, Region};
use store::{Clock, Error, Result, Store, client, schema::DEFAULT_PREFIX};

use super::{TlsRoots, env_var, environment::lambda_credentials};

/// The store of a Lambda. Lambda puts the region and the credentials into the environment, and
/// looking no further keeps the SDK's other providers out of the build and of the cold start.
pub fn lambda_store() -> Result<Store> {
    lambda_store_with(&env_var)
}

/// As [`lambda_store`], with the variables that `setting` looks up.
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
