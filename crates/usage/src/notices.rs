//! Counts the notices that receivers have accepted.

use jiff::Timestamp;
use store::{Key, Name, UpdateAction, Write, number, schema::Table};

use crate::{keys, month::Month};

/// The attribute that holds the count.
pub(crate) const SENT: &str = "sent";

/// The write that counts one notice. It is not idempotent, so commit it with the deletion of the
/// notice's job. Each channel has its own item, so that few transactions conflict.
pub fn count_notice(domain: &Name, channel: &Name, now: Timestamp) -> Write {
    let key = Key::new(
        Table::Records,
        domain,
        &keys::notices(Month::of(now), channel),
    );
    Write::update(key, vec![UpdateAction::Add(SENT, number(1))])
}
