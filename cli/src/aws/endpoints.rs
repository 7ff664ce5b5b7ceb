//! Custom endpoints, such as an emulator's, that replace those of AWS.

use aws_config::SdkConfig;
use aws_types::service_config::ServiceConfigKey;

/// The service's custom endpoint, from an environment variable or the profile. `service_id` is the
/// SDK's id of the service.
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

/// Whether DynamoDB's endpoint uses plain HTTP. An HTTPS endpoint may belong to AWS, as a VPC
/// endpoint does.
pub fn has_emulated_tables(config: &SdkConfig) -> bool {
    endpoint(config, "DynamoDB").is_some_and(|url| url.starts_with("http://"))
}

/// Whether the service may be called. If DynamoDB has a custom endpoint, the service needs one too,
/// because the call would otherwise go to AWS.
pub fn may_call(config: &SdkConfig, service_id: &str) -> bool {
    endpoint(config, service_id).is_some() || endpoint(config, "DynamoDB").is_none()
}
