//! Builds the DynamoDB client, with the same timeouts and retries for AWS and for an emulator.

use std::time::Duration;

use aws_sdk_dynamodb::{
    Client,
    config::{BehaviorVersion, Builder, retry::RetryConfig, timeout::TimeoutConfig},
};

use crate::throttle::NoRetryOnThrottling;

/// The timeout of one call, including the SDK's retries. See [`crate::TimeBudget`].
pub const CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// The SDK's behaviour version. It is pinned because it decides the default timeouts and retries.
pub fn behavior_version() -> BehaviorVersion {
    BehaviorVersion::v2026_12_14()
}

/// Builds a client from `config`, with the timeouts and retries that [`crate::TimeBudget`] relies
/// on.
pub fn client(config: Builder) -> Client {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(1))
        .operation_attempt_timeout(Duration::from_secs(3))
        .operation_timeout(CALL_TIMEOUT);
    let config = config
        .behavior_version(behavior_version())
        .retry_config(
            RetryConfig::standard()
                .with_max_attempts(4)
                .with_initial_backoff(Duration::from_millis(25)),
        )
        .retry_classifier(NoRetryOnThrottling)
        .timeout_config(timeouts.build());
    Client::from_conf(config.build())
}
