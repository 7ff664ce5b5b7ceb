//! Lists a source's keys, and hands them over to a renamed thing.

use shared::{
    id_records,
    models::{Thing, Token, token},
};
use store::{
    Condition, Key, Query, ReadConsistency, Result, Store, Stored, UpdateAction, Write,
    schema::Table, text,
};

/// The thing's unexpired keys, in order of id.
pub async fn list(store: &Store, thing: &Stored<Thing>) -> Result<Vec<Token>> {
    let owners = id_records::token_owners(store, thing).await?;
    let mut keys = Vec::new();
    for owner in &owners {
        let items = store.query_all(Query::index(Table::Tokens, owner)).await?;
        keys.extend(items.iter().map(|item| Key::from_item(Table::Tokens, item)));
    }
    // The index can still show a key that has been revoked.
    let items = store.get_many(keys, ReadConsistency::Consistent).await?;
    let mut tokens: Vec<Token> = items
        .values()
        .filter_map(|item| Token::decode(item, store.now()))
        .filter(|token| owners.contains(&token.owner))
        .collect();
    tokens.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(tokens)
}

/// The write that makes the key one of `target`, unless the key has been revoked.
pub fn change_holder(key: &Token, target: &Stored<Thing>) -> Write {
    let updates = vec![
        UpdateAction::set("thing", text(&target.value.thing)),
        UpdateAction::set("thing_id", text(target.id())),
        UpdateAction::set("owner", text(token::owner(&target.key(), target.id()))),
    ];
    Write::update(Token::key(&key.id), updates).when(Condition::Equals("owner", text(&key.owner)))
}
