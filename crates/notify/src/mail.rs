//! Mail over SMTP. The server is the operator's choice, so its address is not guarded.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use lettre::{
    Message, SmtpTransport, Transport,
    message::{Mailbox, header::ContentType},
    transport::smtp::{
        self,
        client::{Tls, TlsParameters},
    },
};
use shared::{Username, alerts::Notice, aws::SecretSetting};
use url::Url;

use crate::{Failure, TIMEOUT, aside, guard::exposes_credentials};

pub(crate) const NOT_SET_UP: &str = "this installation sends no mail; its operator sets an SMTP server and a sender";

#[derive(Clone)]
pub struct Mailer {
    url: SecretSetting,
    from: Mailbox,
}

/// The error never quotes the URL, which holds a password.
fn transport(url: &str) -> Result<SmtpTransport, &'static str> {
    let forms =
        "the SMTP URL is smtps://USER:PASSWORD@HOST, smtp://USER:PASSWORD@HOST?tls=required, or smtp://HOST:PORT";
    let mut builder = SmtpTransport::from_url(url).map_err(|_| forms)?;
    let url = Url::parse(url).map_err(|_| forms)?;
    // STARTTLS is required, and not just tried, since whoever can read the connection can also remove the offer.
    if url.scheme() == "smtp" && exposes_credentials(&url) {
        let host = url.host_str().ok_or(forms)?.to_owned();
        builder = builder.tls(Tls::Required(TlsParameters::new(host).map_err(|_| forms)?));
    }
    Ok(builder.timeout(Some(TIMEOUT)).build())
}

impl Mailer {
    pub fn new(url: &str, from: &str) -> Result<Self, &'static str> {
        transport(url)?;
        Self::with_secret(SecretSetting::Given(url.to_owned()), from)
    }

    /// The URL is read and checked only when a mail is sent.
    pub fn with_secret(url: SecretSetting, from: &str) -> Result<Self, &'static str> {
        Ok(Self { url, from: from.parse().map_err(|_| "the sender is an address such as alerts@example.com")? })
    }

    /// One mail each, so that a bad address stops no other, and nobody sees the others'.
    pub(crate) async fn send(&self, people: &BTreeMap<Username, String>, notice: &Notice) -> Result<(), Failure> {
        if people.is_empty() {
            return Err(Failure::new("nobody in `to` is a member with an `email` any more"));
        }
        let sends = people.iter().map(|(username, address)| async move {
            let sent = self.send_one(username, address, notice).await;
            sent.map_err(|failure| Failure { cause: format!("mail to `{username}`: {}", failure.cause), ..failure })
        });
        join_all(sends).await.into_iter().collect()
    }

    async fn send_one(&self, username: &str, address: &str, notice: &Notice) -> Result<(), Failure> {
        let address = address.parse().map_err(|_| Failure::for_good("their `email` is not a valid address"))?;
        let message = Message::builder()
            .from(self.from.clone())
            .to(Mailbox::new(None, address))
            .message_id(Some(format!(
                "<{}.{}@{}>",
                notice.id,
                username.replace(['@', ':', '.'], "="),
                self.from.email.domain()
            )))
            // Mail programs would decode what follows `=?`.
            .subject(notice.title.replace("=?", "= ?"))
            .header(ContentType::TEXT_PLAIN)
            .body(format!("{}\n\n{}\n", notice.title, notice.text))
            .map_err(Failure::new)?;
        let url = self.url.read().await.map_err(Failure::new)?;
        let transport = transport(&url).map_err(Failure::new)?;
        aside(move || transport.send(&message).map(drop).map_err(|error| explain(&error))).await
    }
}

/// Tenants see the result, so what the operator's server said goes only to the log.
fn explain(error: &smtp::Error) -> Failure {
    tracing::warn!(%error, "a mail was not sent");
    match error.status() {
        // These refuse the mail or its recipient. Other 5xx codes, such as a wrong password's, end when the operator acts.
        Some(code) if (550..=554).contains(&u16::from(code)) => {
            Failure::for_good(format!("the SMTP server answered {code}"))
        }
        Some(code) => Failure::new(format!("the SMTP server answered {code}")),
        None if error.is_timeout() => Failure::timeout(),
        None if error.is_client() => {
            Failure::new("the SMTP server lacks a feature that is needed, such as STARTTLS; the log has the cause")
        }
        None => Failure::new("the SMTP server cannot be reached; the log has the cause"),
    }
}
