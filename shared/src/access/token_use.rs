//! What a request records in the token that it came with.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::tz::Offset;
use store::{Condition, Store, UpdateAction, Write, text};

use crate::models::{Token, TokenHolder};

/// Failing at it changes no reply.
pub(super) async fn record_holder_gone(token: &Token, store: &Store) {
    let note = Write::update(
        Token::key(&token.id),
        vec![UpdateAction::set(
            "holder_was_gone",
            AttributeValue::Bool(true),
        )],
    );
    if let Err(error) = store
        .without_throttle_retries()
        .write(note.when(Condition::Exists("id")))
        .await
    {
        tracing::warn!(%error, "could not note that a token's holder is gone");
    }
}

/// One write a day for a user's token, and none for keys. Failing at it fails no request.
pub(super) async fn record_use(token: &mut Token, store: &Store) {
    let today = Offset::UTC.to_datetime(store.now()).date();
    if matches!(token.holder, TokenHolder::User { .. })
        && token.last_used.replace(today) != Some(today)
    {
        let note = Write::update(
            Token::key(&token.id),
            vec![UpdateAction::set("last_used", text(today))],
        );
        if let Err(error) = store
            .without_throttle_retries()
            .write(note.when(Condition::Exists("id")))
            .await
        {
            tracing::warn!(%error, "could not note a token's use");
        }
    }
}
