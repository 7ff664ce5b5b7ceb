//! Reads settings and credentials from environment variables.

use aws_sdk_dynamodb::config::Credentials;

/// Reads an environment variable. An empty value counts as unset, because the template sets unused
/// variables to the empty string.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The credentials that Lambda puts into the environment. They stay valid for the life of the
/// process.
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
