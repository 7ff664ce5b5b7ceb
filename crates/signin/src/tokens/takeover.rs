//! Lets an admin become the recorded creator of a key that someone else created.

use serde_json::json;
use shared::{
    access::{Access, Admin, AuthLookup, Principal, find_key},
    models::{Issuer, Token, TokenHolder, TokenInfo},
};
use store::{Condition, Error, Name, Result, UpdateAction, Write, text};

/// Takes over a key of the domain or of one of its things, or a share link. From then on, its rights
/// depend on the caller's role.
pub async fn take_over(access: &Access<Admin>, id: &Name) -> Result<TokenInfo> {
    // A former admin may still hold an admin key with no recorded creator. They must not be able to
    // use that key to lift the restriction on their other keys.
    if !matches!(access.caller().principal(), Principal::User(_)) {
        return Err(Error::forbidden(
            "a key cannot take over a key; sign in as an admin of the domain",
        ));
    }
    let mut lookup = AuthLookup::consistent(access.store());
    let mut token = find_key(&mut lookup, id)
        .await?
        .ok_or(Error::NotFound("token"))?;
    let belongs_to_domain = match &token.holder {
        TokenHolder::Domain {
            domain, domain_id, ..
        }
        | TokenHolder::Thing {
            domain, domain_id, ..
        }
        | TokenHolder::Share {
            domain, domain_id, ..
        } => {
            domain == access.domain_name()
                && lookup.has_id(access.stored_domain(), domain_id).await?
        }
        TokenHolder::User { .. } => false,
    };
    if !belongs_to_domain {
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
    if !access.store().commit(writes).await? {
        return Err(Error::NotFound("token"));
    }
    Ok(token.info())
}
