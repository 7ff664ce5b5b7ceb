//! Sends a notice in the format and over the protocol that its channel needs.

use jiff::Timestamp;
use runtime::aws::{SecretSetting, env_var};

use super::{
    blocking::run_blocking,
    console_url::ConsoleUrl,
    error::SendError,
    guard::AddressPolicy,
    http::{self, Service},
    mail::{self, Mailer},
    message::Message,
    payload,
};
use crate::{
    notice::Notice,
    open_channel::{Destination, OpenChannel},
};

/// Sends notices. The default notifier connects only to public addresses, and sends no mail.
#[derive(Clone, Default)]
pub struct Notifier {
    pub address_policy: AddressPolicy,
    pub mailer: Option<Mailer>,
    /// Without it, messages have no link.
    pub console_url: Option<ConsoleUrl>,
}

impl Notifier {
    /// Configures the notifier of a Lambda function. An invalid mail setting shows up as an error
    /// on each mail channel, and affects nothing else.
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
            console_url: env_var("THINGSTEAD_PUBLIC_URL").and_then(|url| url.parse().ok()),
        }
    }

    /// Makes one attempt to send the notices, as one message. A webhook takes only one notice at a
    /// time.
    pub async fn send(
        &self,
        open_channel: &OpenChannel,
        notices: &[Notice],
        now: Timestamp,
    ) -> Result<(), SendError> {
        let domain = open_channel.domain();
        let console_url = self.console_url.as_ref();
        let message = Message {
            notices,
            domain,
            link: console_url.map(|url| url.link(&domain.domain, notices)),
        };
        let (service, url, payload) = match &open_channel.destination {
            Destination::Webhook { url, key, headers } => {
                let [notice] = notices else {
                    return Err(SendError::internal());
                };
                let mut payload = payload::webhook(notice, message.link.as_deref(), key, now);
                payload.custom_headers = headers.clone();
                (Service::Other, url, payload)
            }
            Destination::Slack(url) => (Service::Slack, url, payload::slack(&message)),
            Destination::Discord(url) => (Service::Discord, url, payload::discord(&message)),
            Destination::Ntfy(url) => (Service::Other, url, payload::ntfy(&message)),
            Destination::Email(addresses) => {
                let mailer = self
                    .mailer
                    .as_ref()
                    .ok_or_else(|| SendError::new(mail::NOT_CONFIGURED))?;
                let brand_name = open_channel.brand_name.as_deref();
                return mailer
                    .send(addresses, &message, brand_name, &open_channel.mail_leases())
                    .await;
            }
        };
        let url = url.clone();
        let address_policy = self.address_policy;
        run_blocking(move || http::post(service, &url, &payload, address_policy)).await
    }

    /// The warning for an admin who sets a mail channel while the installation cannot send mail.
    pub fn mail_warning(&self) -> Option<String> {
        self.mailer
            .is_none()
            .then(|| mail::NOT_CONFIGURED.to_owned())
    }
}
