//! Endpoints that stand in for AWS's own.

use aws_config::SdkConfig;
use aws_types::service_config::ServiceConfigKey;

/// The URL that a variable or the profile gives the service in place of AWS's. `service_id` is the SDK's.
pub fn endpoint(config: &SdkConfig, service_id: &str) -> Option<String> {
    let key = ServiceConfigKey::builder()
        .service_id(service_id)
        .env("AWS_ENDPOINT_URL")
        .profile("endpoint_url");
    let own = config
        .service_config()
        .zip(key.build().ok())
        .and_then(|(services, key)| services.load_config(key));
    own.into_iter()
        .chain(config.endpoint_url().map(str::to_owned))
        .find(|url| !url.is_empty())
}

/// An endpoint with HTTPS can be AWS's own, such as a VPC endpoint.
pub fn has_emulated_tables(config: &SdkConfig) -> bool {
    endpoint(config, "DynamoDB").is_some_and(|url| url.starts_with("http://"))
}

/// A service without an endpoint is AWS's own, and must not be called when DynamoDB has one.
pub fn may_call(config: &SdkConfig, service_id: &str) -> bool {
    endpoint(config, service_id).is_some() || endpoint(config, "DynamoDB").is_none()
}
