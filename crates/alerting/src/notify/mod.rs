//! Sends notices: to webhooks and chats over HTTP, and to people by mail.

mod connections;
pub mod guard;
mod http;
mod mail;
pub mod payload;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use runtime::aws::{SecretSetting, env_var};

use self::{guard::AddressPolicy, http::Service};
use crate::{Destination, MAX_SMTP_CONNECTIONS, Notice, OpenChannel};

pub use self::{http::tls_config, mail::Mailer};

/// How long a receiver has. With the worker's time for work it fits the function's timeout.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a receiver that did not answer is left alone, so that its backlog is put off unsent.
const PAUSE: SignedDuration = SignedDuration::from_secs(5);
/// The least that a mail is postponed by when it finds no free connection.
const BUSY_PAUSE: SignedDuration = SignedDuration::from_secs(2);

/// The cause quotes neither the URL nor anything that the receiver said.
#[derive(Debug)]
pub struct SendError {
    pub cause: String,
    /// Nothing should go to this channel for so long.
    pub retry_after: SignedDuration,
    /// Whether another try would fail in the same way.
    pub is_permanent: bool,
    /// Nothing was tried, since all connections to the SMTP server are in use. The channel is not at fault.
    pub is_busy: bool,
}

impl SendError {
    fn new(cause: impl ToString) -> Self {
        Self {
            cause: cause.to_string(),
            retry_after: SignedDuration::ZERO,
            is_permanent: false,
            is_busy: false,
        }
    }

    fn permanent(cause: impl ToString) -> Self {
        Self {
            is_permanent: true,
            ..Self::new(cause)
        }
    }

    fn busy() -> Self {
        let cause = format!("all {MAX_SMTP_CONNECTIONS} connections to the SMTP server are in use");
        Self {
            is_busy: true,
            retry_after: BUSY_PAUSE,
            ..Self::new(cause)
        }
    }

    fn internal() -> Self {
        Self::new("sending failed within Thingstead; see its log")
    }

    fn timeout() -> Self {
        Self {
            retry_after: PAUSE,
            ..Self::new(format!("no answer within {} seconds", TIMEOUT.as_secs()))
        }
    }
}

/// By default it reaches public addresses only, and sends no mail.
#[derive(Clone, Default)]
pub struct Notifier {
    pub address_policy: AddressPolicy,
    pub mailer: Option<Mailer>,
}

impl Notifier {
    /// A Lambda's. A mail setting that is wrong shows as each mail channel's error, and stops nothing else.
    pub fn from_env() -> Self {
        let from = env_var("THINGSTEAD_MAIL_FROM").unwrap_or_default();
        let mailer = SecretSetting::from_env("THINGSTEAD_SMTP_URL", env_var).and_then(|url| {
            Mailer::with_secret(url, &from)
                .inspect_err(|cause| tracing::error!(cause, "no mail can be sent"))
                .ok()
        });
        Self {
            address_policy: AddressPolicy::PublicOnly,
            mailer,
        }
    }

    /// One try.
    pub async fn send(
        &self,
        open_channel: &OpenChannel,
        notice: &Notice,
        now: Timestamp,
    ) -> Result<(), SendError> {
        let (service, url, payload) = match &open_channel.address {
            Destination::Webhook { url, key } => {
                (Service::Other, url, payload::webhook(notice, key, now))
            }
            Destination::Slack(url) => (Service::Slack, url, payload::slack(notice)),
            Destination::Discord(url) => (Service::Discord, url, payload::discord(notice)),
            Destination::Ntfy(url) => (Service::Other, url, payload::ntfy(notice)),
            Destination::Email(people) => {
                let mailer = self
                    .mailer
                    .as_ref()
                    .ok_or_else(|| SendError::new(mail::NOT_CONFIGURED))?;
                return mailer
                    .send(people, notice, &open_channel.mail_leases())
                    .await;
            }
        };
        let url = url.clone();
        let address_policy = self.address_policy;
        run_blocking(move || http::post(service, &url, &payload, address_policy)).await
    }

    /// What an admin should know of a new mail channel.
    pub fn mail_warning(&self) -> Option<String> {
        self.mailer
            .is_none()
            .then(|| mail::NOT_CONFIGURED.to_owned())
    }
}

/// On a thread of its own, so that a slow receiver holds up nothing else.
async fn run_blocking(
    work: impl FnOnce() -> Result<(), SendError> + Send + 'static,
) -> Result<(), SendError> {
    match tokio::time::timeout(TIMEOUT, tokio::task::spawn_blocking(work)).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(SendError::internal()),
        Err(_) => Err(SendError::timeout()),
    }
}
