//! An admin becomes the maker of a key that someone else made.

use serde_json::json;
use shared::{
    access::{Access, Admin, AuthLookup, Principal, find_key},
    models::{Issuer, Token, TokenHolder, TokenInfo},
};
use store::{Condition, Error, Name, Result, UpdateAction, Write, text};

/// For a key of the domain or of one of its things. From then on the key's rights depend on the caller.
pub async fn take_over(access: &Access<Admin>, id: &Name) -> Result<TokenInfo> {
    // Whoever left may hold a key with no recorded maker, and must not restore their other keys with it.
    if !matches!(access.caller().principal(), Principal::User(_)) {
        return Err(Error::forbidden(
            "a key cannot take over a key; sign in as an admin of the domain",
        ));
    }
    let mut lookup = AuthLookup::consistent(access.store());
    let mut token = find_key(&mut lookup, id)
        .await?
        .ok_or(Error::NotFound("token"))?;
    let is_of_domain = match &token.holder {
        TokenHolder::Domain {
            domain, domain_id, ..
        }
        | TokenHolder::Thing {
            domain, domain_id, ..
        } => {
            domain == access.domain_name()
                && lookup.has_id(access.stored_domain(), domain_id).await?
        }
        TokenHolder::User { .. } => false,
    };
    if !is_of_domain {
        return Err(Error::NotFound("token"));
    }

    let before = json!({"created_by": token.info().created_by});
    token.issuer = Issuer::of_caller(access).await?;
    let after = json!({"id": id, "created_by": token.info().created_by});
    let issuer = serde_dynamo::to_attribute_value(&token.issuer).map_err(Error::storage)?;
    let update = Write::update(
        Token::key(id),
        vec![
            UpdateAction::set("issuer", issuer),
            UpdateAction::Remove("parent"),
        ],
    );
    let writes = vec![
        update.when(Condition::Equals("owner", text(&token.owner))),
        access
            .audit_log()
            .action_entry("key.taken_over", token.holder.name(), &before, &after)?,
    ];
    access
        .store()
        .commit(writes)
        .await?
        .then(|| token.info())
        .ok_or(Error::NotFound("token"))
}
