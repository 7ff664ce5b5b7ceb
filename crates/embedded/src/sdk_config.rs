//! Settings for SDK clients that talk to the embedded store.

use aws_sdk_dynamodb::{
    Client,
    config::{Builder, Credentials, Region, timeout::TimeoutConfig},
};
use aws_smithy_runtime_api::client::http::{SharedHttpConnector, http_client_fn};

/// SDK settings that send every call to `connector`, and take nothing from the environment.
pub fn config(connector: SharedHttpConnector) -> Builder {
    without_credentials(connector)
        .credentials_provider(Credentials::new("local", "local", None, None, "embedded"))
}

/// A copy of the client without timeouts. It is for start-up work, which must not fail on a slow
/// machine.
pub fn without_timeouts(client: &Client) -> Client {
    Client::from_conf(
        client
            .config()
            .to_builder()
            .timeout_config(TimeoutConfig::disabled())
            .build(),
    )
}

pub(crate) fn without_credentials(connector: SharedHttpConnector) -> Builder {
    Builder::new()
        .region(Region::from_static("us-east-1"))
        .endpoint_url("http://embedded.invalid")
        .http_client(http_client_fn(move |_, _| connector.clone()))
}
