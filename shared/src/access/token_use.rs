//! What a request records in the token that it came with.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::tz::Offset;
use store::{Condition, Edit, Store, Write, text};

use crate::models::{Holder, Token};

/// Failing at it changes no reply.
pub(super) async fn note_holder_gone(token: &Token, store: &Store) {
    let note = Write::update(Token::key(&token.id), vec![Edit::set("holder_was_gone", AttributeValue::Bool(true))]);
    if let Err(error) = store.without_waiting().write(note.when(Condition::Exists("id"))).await {
        tracing::warn!(%error, "could not note that a token's holder is gone");
    }
}

/// One write a day for a user's token, and none for keys. Failing at it fails no request.
pub(super) async fn note_use(token: &mut Token, store: &Store) {
    let today = Offset::UTC.to_datetime(store.now()).date();
    if matches!(token.holder, Holder::User { .. }) && token.last_used.replace(today) != Some(today) {
        let note = Write::update(Token::key(&token.id), vec![Edit::set("last_used", text(today))]);
        if let Err(error) = store.without_waiting().write(note.when(Condition::Exists("id"))).await {
            tracing::warn!(%error, "could not note a token's use");
        }
    }
}
