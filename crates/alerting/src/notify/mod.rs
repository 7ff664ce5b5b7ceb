//! Sends notices: to webhooks and chats over HTTP, and to people by mail.

mod connections;
pub mod guard;
mod http;
mod mail;
pub mod payload;

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use runtime::aws::{SecretSetting, setting};

use self::{guard::Reach, http::Service};
use crate::{Address, MAX_SMTP_CONNECTIONS, Notice, Outlet};

pub use self::{http::tls, mail::Mailer};

/// How long a receiver has. With the worker's time for work it fits the function's timeout.
pub const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a receiver that did not answer is left alone, so that its backlog is put off unsent.
const PAUSE: SignedDuration = SignedDuration::from_secs(5);
/// The least that a mail is postponed by when it finds no free connection.
const BUSY_PAUSE: SignedDuration = SignedDuration::from_secs(2);

/// The cause quotes neither the URL nor anything that the receiver said.
#[derive(Debug)]
pub struct Failure {
    pub cause: String,
    /// Nothing should go to this channel for so long.
    pub pause: SignedDuration,
    /// Whether another try would fail in the same way.
    pub is_final: bool,
    /// Nothing was tried, since all connections to the SMTP server are in use. The channel is not at fault.
    pub is_busy: bool,
}

impl Failure {
    fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), pause: SignedDuration::ZERO, is_final: false, is_busy: false }
    }

    fn for_good(cause: impl ToString) -> Self {
        Self { is_final: true, ..Self::new(cause) }
    }

    fn busy() -> Self {
        let cause = format!("all {MAX_SMTP_CONNECTIONS} connections to the SMTP server are in use");
        Self { is_busy: true, pause: BUSY_PAUSE, ..Self::new(cause) }
    }

    fn internal() -> Self {
        Self::new("sending failed within Thingstead; see its log")
    }

    fn timeout() -> Self {
        Self { pause: PAUSE, ..Self::new(format!("no answer within {} seconds", TIMEOUT.as_secs())) }
    }
}

/// By default it reaches public addresses only, and sends no mail.
#[derive(Clone, Default)]
pub struct Courier {
    pub reach: Reach,
    pub mailer: Option<Mailer>,
}

impl Courier {
    /// A Lambda's. A mail setting that is wrong shows as each mail channel's error, and stops nothing else.
    pub fn from_env() -> Self {
        let from = setting("THINGSTEAD_MAIL_FROM").unwrap_or_default();
        let mailer = SecretSetting::find("THINGSTEAD_SMTP_URL", setting).and_then(|url| {
            Mailer::with_secret(url, &from).inspect_err(|cause| tracing::error!(cause, "no mail can be sent")).ok()
        });
        Self { reach: Reach::Public, mailer }
    }

    /// One try.
    pub async fn send(&self, outlet: &Outlet, notice: &Notice, now: Timestamp) -> Result<(), Failure> {
        let (service, url, payload) = match &outlet.address {
            Address::Webhook { url, key } => (Service::Other, url, payload::webhook(notice, key, now)),
            Address::Slack(url) => (Service::Slack, url, payload::slack(notice)),
            Address::Discord(url) => (Service::Discord, url, payload::discord(notice)),
            Address::Ntfy(url) => (Service::Other, url, payload::ntfy(notice)),
            Address::Email(people) => {
                let mailer = self.mailer.as_ref().ok_or_else(|| Failure::new(mail::NOT_SET_UP))?;
                return mailer.send(people, notice, &outlet.mail_leases()).await;
            }
        };
        let url = url.clone();
        let reach = self.reach;
        aside(move || http::post(service, &url, &payload, reach)).await
    }

    /// What an admin should know of a new mail channel.
    pub fn mail_warning(&self) -> Option<String> {
        self.mailer.is_none().then(|| mail::NOT_SET_UP.to_owned())
    }
}

/// On a thread of its own, so that a slow receiver holds up nothing else.
async fn aside(work: impl FnOnce() -> Result<(), Failure> + Send + 'static) -> Result<(), Failure> {
    match tokio::time::timeout(TIMEOUT, tokio::task::spawn_blocking(work)).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(Failure::internal()),
        Err(_) => Err(Failure::timeout()),
    }
}
