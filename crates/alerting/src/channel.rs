//! A notification channel: its settings, their validation, and how it is stored.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared::models::Role;
use store::{
    Error, Name, Result, Username,
    named_record::NamedRecord,
    random_bytes,
    records::{self, DomainRecords},
};
use utoipa::ToSchema;

use crate::webhook_headers;

pub(crate) const MAX_RECIPIENTS: usize = 20;
const SECRET_PREFIX: &str = "whsec_";

/// The kind of service that a channel sends to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChannelKind {
    Webhook,
    Slack,
    Discord,
    Ntfy,
    Email,
}

/// A destination for notifications.
#[derive(Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    #[schema(value_type = String, read_only)]
    pub name: Name,
    pub kind: ChannelKind,
    /// Where to send. Required for every kind but `email`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// For `email`: the recipients. Each must be a member of the domain and have an email address.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schema(value_type = Vec<Username>)]
    pub to: BTreeSet<Username>,
    /// For `email`: also sends to the members who have one of these roles and can see the thing. A
    /// role does not include the higher roles.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schema(value_type = Vec<Role>)]
    pub roles: BTreeSet<Role>,
    /// For `webhook`: further headers of each request, such as `Authorization`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
}

/// A channel, with its last delivery error.
#[derive(Serialize, ToSchema)]
pub struct ChannelStatus {
    pub name: Name,
    pub kind: ChannelKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Vec<Username>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<Role>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Why the last delivery failed. Null once a delivery has succeeded.
    #[schema(required)]
    pub last_error: Option<String>,
    #[schema(value_type = Option<String>, format = DateTime, required)]
    pub last_error_at: Option<Timestamp>,
    /// A webhook's signing secret. It is shown only in the reply to the request that generated it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub etag: String,
}

/// The body of a `channel#NAME` record.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredChannel {
    pub channel: Channel,
    pub secret: Option<String>,
    #[serde(rename = "trouble")]
    pub last_failure: Option<ChannelFailure>,
    /// The admin who last set the channel, directly or through an API key.
    pub set_by: Option<Username>,
}

/// A failed attempt to send to a channel.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ChannelFailure {
    pub cause: String,
    pub at: Timestamp,
    /// No delivery to the channel is attempted before this time.
    #[serde(rename = "resume")]
    pub retry_at: Timestamp,
    /// For mail: the recipient whose delivery failed.
    pub recipient: Option<Username>,
}

impl Channel {
    /// Validates a channel and the signing secret that was sent with it.
    pub(crate) fn check(&self, secret: Option<&str>) -> Result<()> {
        let invalid = |field: &str, detail: &str| Err(Error::invalid(field, detail));
        if self.kind == ChannelKind::Email {
            if self.url.is_some() {
                return invalid("url", "an `email` channel has `to` or `roles`, and no URL");
            }
            let is_empty = self.to.is_empty() && self.roles.is_empty();
            if is_empty || self.to.len() > MAX_RECIPIENTS {
                return invalid("to", "name 1 to 20 members, by username, or give `roles`");
            }
        } else {
            if self.url.is_none() {
                return invalid("url", "this is required");
            }
            if !self.to.is_empty() {
                return invalid("to", "this is only for `email`");
            }
            if !self.roles.is_empty() {
                return invalid("roles", "this is only for `email`");
            }
        }
        if !self.headers.is_empty() && self.kind != ChannelKind::Webhook {
            return invalid("headers", "this is only for `webhook`");
        }
        webhook_headers::check(&self.headers)?;
        if secret.is_some() && self.kind != ChannelKind::Webhook {
            return invalid("secret", "this is only for `webhook`");
        }
        if secret.is_some_and(|secret| signing_key(secret).is_none()) {
            return invalid("secret", "this is `whsec_` and 24 to 64 bytes in base64");
        }
        Ok(())
    }
}

impl NamedRecord for StoredChannel {
    const PREFIX: &'static str = "channel#";
    const NOUN: &'static str = "channel";
    type Reply = ChannelStatus;

    fn into_reply(self) -> ChannelStatus {
        let etag = self.etag();
        let Channel {
            name,
            kind,
            url,
            to,
            roles,
            headers,
        } = self.channel;
        let (last_error, last_error_at) = self
            .last_failure
            .map(|failure| (failure.cause, failure.at))
            .unzip();
        let to = (kind == ChannelKind::Email).then(|| to.into_iter().collect());
        ChannelStatus {
            name,
            kind,
            url,
            to,
            roles: roles.into_iter().collect(),
            headers,
            last_error,
            last_error_at,
            secret: None,
            warnings: Vec::new(),
            etag,
        }
    }
}

impl StoredChannel {
    pub async fn load_all(records: &DomainRecords) -> Result<Vec<Self>> {
        records.list_all(Self::PREFIX).await
    }

    pub fn etag(&self) -> String {
        records::etag(&self.channel)
    }

    /// The channel as the audit log shows it. The URL, the headers' values and the secret are
    /// credentials, so the log has only the URL's host, the headers' names, and short hashes that
    /// show what has changed.
    pub fn audit_summary(&self) -> Value {
        let short_hash = |text: &String| records::etag(text)[1..7].to_owned();
        let url = self
            .channel
            .url
            .as_ref()
            .map(|url| format!("{} ({})", host_and_port(url), short_hash(url)));
        let roles = &self.channel.roles;
        let headers = self.channel.headers.iter();
        let headers = BTreeMap::from_iter(headers.map(|(name, value)| (name, short_hash(value))));
        json!({
            "kind": self.channel.kind,
            "url": url,
            "to": self.channel.to,
            "roles": (!roles.is_empty()).then_some(roles),
            "headers": (!headers.is_empty()).then_some(&headers),
            "secret": self.secret.as_ref().map(short_hash),
        })
    }
}

fn host_and_port(url: &str) -> &str {
    let authority = url.split(['/', '?', '#']).nth(2).unwrap_or_default();
    authority.rsplit('@').next().unwrap_or_default()
}

pub(crate) fn generate_secret() -> String {
    format!("{SECRET_PREFIX}{}", STANDARD.encode(random_bytes::<32>()))
}

/// Decodes a webhook's secret into its HMAC key. `None` if the secret is malformed.
pub(crate) fn signing_key(secret: &str) -> Option<Vec<u8>> {
    let key = STANDARD.decode(secret.strip_prefix(SECRET_PREFIX)?).ok()?;
    (24..=64).contains(&key.len()).then_some(key)
}
