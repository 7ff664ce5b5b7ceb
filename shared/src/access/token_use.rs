//! Records on a token's item that the token was used, or that its holder is gone. A failure here fails no request.

use aws_sdk_dynamodb::types::AttributeValue;
use jiff::tz::Offset;
use store::{Condition, Result, Store, UpdateAction, Write, text};

use crate::models::{Token, TokenHolder};

/// Sets [`Token::holder_was_gone`].
pub(super) async fn record_holder_gone(token: &Token, store: &Store) {
    let update = UpdateAction::set("holder_was_gone", AttributeValue::Bool(true));
    if let Err(error) = update_if_exists(store, token, update).await {
        tracing::warn!(%error, "could not note that a token's holder is gone");
    }
}

/// Sets [`Token::last_used`]. This costs one write a day for a user's token, and none for a key.
pub(super) async fn record_use(token: &mut Token, store: &Store) {
    let today = Offset::UTC.to_datetime(store.now()).date();
    if !matches!(token.holder, TokenHolder::User { .. }) || token.last_used == Some(today) {
        return;
    }
    token.last_used = Some(today);
    let update = UpdateAction::set("last_used", text(today));
    if let Err(error) = update_if_exists(store, token, update).await {
        tracing::warn!(%error, "could not note a token's use");
    }
}

async fn update_if_exists(store: &Store, token: &Token, update: UpdateAction) -> Result<()> {
    let write = Write::update(Token::key(&token.id), vec![update]).when(Condition::Exists("id"));
    let store = store.without_throttle_retries();
    store.write(write).await.map(drop)
}
