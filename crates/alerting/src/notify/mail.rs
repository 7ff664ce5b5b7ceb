//! Mail over SMTP. The server is the operator's choice, so its address is not guarded.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use lettre::{
    Message, SmtpTransport, Transport,
    message::{
        Mailbox,
        header::{ContentType, HeaderName, HeaderValue, MIME_VERSION_1_0},
    },
    transport::smtp::{
        self,
        client::{Tls, TlsParameters},
        extension::ClientId,
    },
};
use runtime::aws::SecretSetting;
use store::Username;
use url::{Host, Url};

use super::{SendError, TIMEOUT, connections::Connections, guard::exposes_credentials};
use crate::{MailLeases, Notice};

pub(super) const NOT_CONFIGURED: &str =
    "this installation sends no mail; its operator sets an SMTP server and a sender";
/// It repeats the `Message-ID`, which SES replaces with its own.
const ID_HEADER: &str = "X-Thingstead-Id";

#[derive(Clone)]
pub struct Mailer {
    url: SecretSetting,
    from: Mailbox,
    connections: Connections,
}

/// The sender's domain, in ASCII.
fn domain_of(from: &Mailbox) -> String {
    let domain = from.email.domain();
    Host::parse(domain).map_or_else(|_| domain.to_owned(), |host| host.to_string())
}

/// The error never quotes the URL, which holds a password.
fn transport(url: &str, from: &Mailbox) -> Result<SmtpTransport, &'static str> {
    let forms = "the SMTP URL is smtps://USER:PASSWORD@HOST, smtp://USER:PASSWORD@HOST?tls=required, or smtp://HOST:PORT";
    let mut builder = SmtpTransport::from_url(url).map_err(|_| forms)?;
    let url = Url::parse(url).map_err(|_| forms)?;
    // STARTTLS is required, and not just tried, since whoever can read the connection can also remove the offer.
    if url.scheme() == "smtp" && exposes_credentials(&url) {
        let host = url.host_str().ok_or(forms)?.to_owned();
        builder = builder.tls(Tls::Required(TlsParameters::new(host).map_err(|_| forms)?));
    }
    // Google's relay refuses the library's default, `EHLO [127.0.0.1]`. A path in the URL names another host.
    if url.path().len() <= 1 {
        builder = builder.hello_name(ClientId::Domain(domain_of(from)));
    }
    Ok(builder.timeout(Some(TIMEOUT)).build())
}

impl Mailer {
    pub fn new(url: &str, from: &str) -> Result<Self, &'static str> {
        let mailer = Self::with_secret(SecretSetting::Literal(url.to_owned()), from)?;
        transport(url, &mailer.from)?;
        Ok(mailer)
    }

    /// The URL is read and checked only when a mail is sent.
    pub fn with_secret(url: SecretSetting, from: &str) -> Result<Self, &'static str> {
        let from = from
            .parse()
            .map_err(|_| "the sender is an address such as alerts@example.com")?;
        Ok(Self {
            url,
            from,
            connections: Connections::new(),
        })
    }

    /// One mail each, so that a bad address stops no other, and nobody sees the others'.
    pub(super) async fn send(
        &self,
        people: &BTreeMap<Username, String>,
        notice: &Notice,
        leases: &MailLeases,
    ) -> Result<(), SendError> {
        if people.is_empty() {
            return Err(SendError::new(
                "nobody in `to` is a member with an `email` any more",
            ));
        }
        let sends = people.iter().map(|(username, address)| async move {
            let sent = self.send_one(username, address, notice, leases).await;
            sent.map_err(|failure| SendError {
                cause: format!("mail to `{username}`: {}", failure.cause),
                ..failure
            })
        });
        join_all(sends).await.into_iter().collect()
    }

    async fn send_one(
        &self,
        username: &str,
        address: &str,
        notice: &Notice,
        leases: &MailLeases,
    ) -> Result<(), SendError> {
        let address = address
            .parse()
            .map_err(|_| SendError::permanent("their `email` is not a valid address"))?;
        let id = format!(
            "{}.{}@{}",
            notice.id,
            username.replace(['@', ':', '.'], "="),
            domain_of(&self.from)
        );
        let message = Message::builder()
            .from(self.from.clone())
            .to(Mailbox::new(None, address))
            .message_id(Some(format!("<{id}>")))
            .raw_header(HeaderValue::new(
                HeaderName::new_from_ascii_str(ID_HEADER),
                id,
            ))
            // Mail programs would decode what follows `=?`.
            .subject(notice.title.replace("=?", "= ?"))
            .header(MIME_VERSION_1_0)
            .header(ContentType::TEXT_PLAIN)
            .body(format!("{}\n\n{}\n", notice.title, notice.text))
            .map_err(SendError::new)?;
        let url = self.url.read().await.map_err(SendError::new)?;
        let transport = transport(&url, &self.from).map_err(SendError::new)?;
        self.connections
            .run(leases, move || {
                transport
                    .send(&message)
                    .map(drop)
                    .map_err(|error| to_failure(&error))
            })
            .await
    }
}

/// Tenants see the result, so what the operator's server said goes only to the log.
fn to_failure(error: &smtp::Error) -> SendError {
    tracing::warn!(%error, "a mail was not sent");
    match error.status() {
        // These refuse the mail or its recipient. Other 5xx codes, such as a wrong password's, end when the operator acts.
        Some(code) if (550..=554).contains(&u16::from(code)) => {
            SendError::permanent(format!("the SMTP server answered {code}"))
        }
        Some(code) => SendError::new(format!("the SMTP server answered {code}")),
        None if error.is_timeout() => SendError::timeout(),
        None if error.is_client() => SendError::new(
            "the SMTP server lacks a feature that is needed, such as STARTTLS; the log has the cause",
        ),
        None => SendError::new("the SMTP server cannot be reached; the log has the cause"),
    }
}
