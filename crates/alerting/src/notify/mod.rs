//! Sends notices: over HTTP to webhooks and chat services, and by mail to people.

mod blocking;
mod connections;
mod console_url;
mod error;
pub mod guard;
mod http;
mod mail;
mod message;
mod notifier;
pub mod payload;

pub use self::{
    console_url::ConsoleUrl,
    error::{SendError, TIMEOUT},
    http::tls_config,
    mail::Mailer,
    notifier::Notifier,
};
