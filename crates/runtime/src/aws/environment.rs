//! The settings and credentials in a Lambda's environment.

use aws_sdk_dynamodb::config::Credentials;

/// A variable of the environment. The template sets those that are not in use to empty text.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Lambda sets these when it starts the process, and they hold for as long as that runs.
pub(super) fn lambda_credentials(setting: &dyn Fn(&str) -> Option<String>) -> Credentials {
    let key_id = setting("AWS_ACCESS_KEY_ID").unwrap_or_default();
    let secret = setting("AWS_SECRET_ACCESS_KEY").unwrap_or_default();
    Credentials::new(
        key_id,
        secret,
        setting("AWS_SESSION_TOKEN"),
        None,
        "environment",
    )
}
