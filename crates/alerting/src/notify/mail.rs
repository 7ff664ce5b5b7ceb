//! Sends mail over SMTP. The operator chooses the server, so the address guard does not apply.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use lettre::{
    Message as Mail, SmtpTransport, Transport,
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

use super::{
    connections::Connections,
    error::{SendError, TIMEOUT},
    guard::exposes_credentials,
    message::Message,
};
use crate::mail_lease::MailLeases;

pub(super) const NOT_CONFIGURED: &str =
    "this installation sends no mail; its operator sets an SMTP server and a sender";
/// A header that repeats the `Message-ID`, because Amazon SES replaces that with its own.
const ID_HEADER: &str = "X-Thingstead-Id";
/// Gmail hides what follows the first 102 KB of a mail, and encoding adds up to a third.
const MAX_TEXT_BYTES: usize = 64_000;

/// Sends mail through the installation's SMTP server.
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

/// In a header, mail clients would decode the text after `=?` as an RFC 2047 encoded word.
fn without_encoded_words(text: &str) -> String {
    text.replace("=?", "= ?")
}

/// Builds the SMTP client. The error never quotes the URL, which contains a password.
fn transport(url: &str, from: &Mailbox) -> Result<SmtpTransport, &'static str> {
    let usage = "the SMTP URL is smtps://USER:PASSWORD@HOST, smtp://USER:PASSWORD@HOST?tls=required, or smtp://HOST:PORT";
    let mut builder = SmtpTransport::from_url(url).map_err(|_| usage)?;
    let url = Url::parse(url).map_err(|_| usage)?;
    // Require STARTTLS. If it were optional, an attacker on the network could remove the server's
    // offer and read the password.
    if url.scheme() == "smtp" && exposes_credentials(&url) {
        let host = url.host_str().ok_or(usage)?.to_owned();
        builder = builder.tls(Tls::Required(TlsParameters::new(host).map_err(|_| usage)?));
    }
    // Google's relay refuses the library's default, `EHLO [127.0.0.1]`, so greet with the sender's
    // domain. A path in the URL overrides that name.
    if url.path().len() <= 1 {
        builder = builder.hello_name(ClientId::Domain(domain_of(from)));
    }
    Ok(builder.timeout(Some(TIMEOUT)).build())
}

impl Mailer {
    /// Checks the SMTP URL and the sender's address at once.
    pub fn new(url: &str, from: &str) -> Result<Self, &'static str> {
        let mailer = Self::with_secret(SecretSetting::Literal(url.to_owned()), from)?;
        transport(url, &mailer.from)?;
        Ok(mailer)
    }

    /// Like [`Self::new`], but the URL is read and checked only when a mail is sent.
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

    /// Sends a separate mail to each recipient, so that a bad address blocks no other, and
    /// recipients do not see each other's addresses.
    pub(super) async fn send(
        &self,
        addresses: &BTreeMap<Username, String>,
        message: &Message<'_>,
        brand_name: Option<&str>,
        leases: &MailLeases,
    ) -> Result<(), SendError> {
        if addresses.is_empty() {
            return Err(SendError::new(
                "nobody in `to` or `roles` is a member with an `email`",
            ));
        }
        let sends = addresses.iter().map(|(username, address)| async move {
            let sent = match self.compose(username, address, message, brand_name) {
                Ok(mail) => self.send_one(mail, leases).await,
                Err(failure) => Err(failure),
            };
            sent.map_err(|failure| SendError {
                cause: format!("mail to `{username}`: {}", failure.cause),
                ..failure
            })
        });
        join_all(sends).await.into_iter().collect()
    }

    fn compose(
        &self,
        username: &str,
        address: &str,
        message: &Message<'_>,
        brand_name: Option<&str>,
    ) -> Result<Mail, SendError> {
        let address = address
            .parse()
            .map_err(|_| SendError::permanent("their `email` is not a valid address"))?;
        let id = format!(
            "{}.{}@{}",
            message.id(),
            username.replace(['@', ':', '.'], "="),
            domain_of(&self.from)
        );
        let mut from = self.from.clone();
        let title = message.title();
        let text = message.text(MAX_TEXT_BYTES, str::to_owned);
        let link = message.link_line(|link| format!("\n{link}"));
        let mut body = format!("{title}\n\n{text}{link}\n");
        if let Some(name) = brand_name {
            from.name = Some(without_encoded_words(name));
            body = format!("{body}\n-- \n{name}\n");
        }
        Mail::builder()
            .from(from)
            .to(Mailbox::new(None, address))
            .message_id(Some(format!("<{id}>")))
            .raw_header(HeaderValue::new(
                HeaderName::new_from_ascii_str(ID_HEADER),
                id,
            ))
            .subject(without_encoded_words(&title))
            .header(MIME_VERSION_1_0)
            .header(ContentType::TEXT_PLAIN)
            .body(body)
            .map_err(SendError::new)
    }

    async fn send_one(&self, mail: Mail, leases: &MailLeases) -> Result<(), SendError> {
        let url = self.url.read().await.map_err(SendError::new)?;
        let transport = transport(&url, &self.from).map_err(SendError::new)?;
        self.connections
            .run(leases, move || {
                transport
                    .send(&mail)
                    .map(drop)
                    .map_err(|error| to_send_error(&error))
            })
            .await
    }
}

/// Tenants see the returned error, so the text from the operator's server goes only to the log.
fn to_send_error(error: &smtp::Error) -> SendError {
    tracing::warn!(%error, "a mail was not sent");
    match error.status() {
        // These codes reject the mail or its recipient. The operator can fix the causes of other
        // 5xx codes, such as a wrong password, so those are retried.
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
