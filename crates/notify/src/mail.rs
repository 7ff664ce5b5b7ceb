//! Mail over SMTP. The server is the operator's choice, so its address is not guarded.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use lettre::{
    Message, SmtpTransport, Transport,
    message::{Mailbox, header::ContentType},
    transport::smtp,
};
use shared::{Username, alerts::Notice};

use crate::{Failure, TIMEOUT, aside};

pub(crate) const NOT_SET_UP: &str = "this installation sends no mail; its operator sets an SMTP server and a sender";

#[derive(Clone)]
pub struct Mailer {
    transport: SmtpTransport,
    from: Mailbox,
}

impl Mailer {
    /// The error never quotes the URL, which holds a password.
    pub fn new(url: &str, from: &str) -> Result<Self, &'static str> {
        let forms =
            "the SMTP URL is smtps://USER:PASSWORD@HOST, smtp://USER:PASSWORD@HOST?tls=required, or smtp://HOST:PORT";
        let transport = SmtpTransport::from_url(url).map_err(|_| forms)?.timeout(Some(TIMEOUT)).build();
        Ok(Self { transport, from: from.parse().map_err(|_| "the sender is an address such as alerts@example.com")? })
    }

    /// One mail each, so that a bad address stops no other, and nobody sees the others'.
    pub(crate) async fn send(
        &self,
        people: &BTreeMap<Username, String>,
        notice: &Notice,
        reached: &mut BTreeSet<String>,
    ) -> Result<(), Failure> {
        if people.is_empty() {
            return Err(Failure::new("nobody in `to` is a member with an `email` any more"));
        }
        let left = Vec::from_iter(people.iter().filter(|(username, _)| !reached.contains(&***username)));
        let results = join_all(left.iter().map(|(username, address)| self.send_one(username, address, notice))).await;
        let mut outcome = Ok(());
        for ((username, _), result) in left.into_iter().zip(results) {
            match result {
                Ok(()) => drop(reached.insert(username.to_string())),
                Err(failure) => {
                    outcome = Err(Failure { cause: format!("mail to `{username}`: {}", failure.cause), ..failure })
                }
            }
        }
        outcome
    }

    async fn send_one(&self, username: &str, address: &str, notice: &Notice) -> Result<(), Failure> {
        let address = address.parse().map_err(|_| Failure::new("their `email` is not a valid address"))?;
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
        let transport = self.transport.clone();
        aside(move || transport.send(&message).map(drop).map_err(|error| explain(&error))).await
    }
}

/// Tenants see the result, so what the operator's server said goes only to the log.
fn explain(error: &smtp::Error) -> Failure {
    tracing::warn!(%error, "a mail was not sent");
    match error.status() {
        Some(code) => Failure::new(format!("the SMTP server answered {code}")),
        None if error.is_timeout() => Failure::timeout(),
        None => Failure::new("the SMTP server cannot be reached; the log has the cause"),
    }
}
