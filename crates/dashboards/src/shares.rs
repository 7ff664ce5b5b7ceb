//! Creates, lists and revokes the links that show a dashboard to someone who has no account.

use scope::NewScope;
use serde::Deserialize;
use serde_json::{Value, json};
use series::Period;
use shared::{
    access::{Access, Admin, AuthLookup, find_key},
    id_records,
    models::{Issuer, Secret, Token, TokenHolder, TokenInfo, token::check_new_token},
};
use store::{Condition, Error, Name, Page, PageItem, PageRequest, Result, Write};
use utoipa::ToSchema;

use crate::{share_tokens, storage::current_id_of};

const MAX_LINKS: usize = 1_000;
const NOUN: &str = "share link";

/// The settings of a new share link.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewShare {
    /// A note on who the link is for. Only admins see it.
    pub name: Option<String>,
    /// Limits the link to some things and times. Without it, the link shows everything that the
    /// dashboard's widgets select.
    pub scope: Option<NewScope>,
    /// How long the link works. By default it never expires.
    #[schema(value_type = Option<String>, example = "90d")]
    pub expires_in: Option<Period>,
}

/// Stores a new link. The secret cannot be read again later.
pub async fn create(
    access: &Access<Admin>,
    dashboard: &Name,
    new: NewShare,
) -> Result<(TokenInfo, Secret)> {
    let store = access.store();
    let expires = check_new_token(new.name.as_deref(), new.expires_in, access.now())?;
    let scope = match new.scope {
        Some(scope) => Some(scope.resolve(&access.domain().timezone)?),
        None => None,
    };
    let holder = TokenHolder::Share {
        domain: access.domain_name().clone(),
        domain_id: access.stored_domain().id().to_owned(),
        dashboard: dashboard.clone(),
        dashboard_id: current_id_of(access, dashboard).await?,
    };
    if share_tokens::of_domain(access).await?.len() >= MAX_LINKS {
        return Err(Error::Conflict {
            code: "too_many_links",
            detail: format!("a domain has at most {MAX_LINKS} share links; revoke some first"),
        });
    }
    let secret = Secret::for_share();
    let token = Token {
        scope,
        issuer: Issuer::of_caller(access).await?,
        ..Token::new(store, &secret, holder, new.name, expires)
    };
    let info = token.info();
    let log = access.audit_log();
    let entry = log.action_entry("share.created", dashboard, &Value::Null, &json!(info))?;
    if !store.commit(vec![token.put(store)?, entry]).await? {
        return Err(Error::storage("a new link's random secret is in use"));
    }
    Ok((info, secret))
}

/// Lists a dashboard's unexpired links, in order of id.
pub async fn list(
    access: &Access<Admin>,
    dashboard: &Name,
    request: &PageRequest,
) -> Result<Page<TokenInfo>> {
    let id = current_id_of(access, dashboard).await?;
    let mut links = share_tokens::of_domain(access).await?;
    links.retain(|link| {
        share_tokens::dashboard_id(link) == Some(id.as_str())
            && Some(&link.id) > request.after.as_ref()
    });
    links.sort_by(|a, b| a.id.cmp(&b.id));
    let has_more = links.len() > request.limit;
    links.truncate(request.limit);

    let mut lookup = AuthLookup::consistent(access.store());
    let mut items = Vec::new();
    for link in &links {
        let restricted = link
            .is_restricted(&mut lookup, access.stored_domain())
            .await?;
        items.push(PageItem {
            position: link.id.clone(),
            item: TokenInfo {
                restricted,
                ..link.info()
            },
        });
    }
    Ok(Page {
        items,
        next: links.pop().filter(|_| has_more).map(|last| last.id),
        unreadable: 0,
    })
}

/// Deletes a link. Any other token, also a link of another dashboard, is reported as not found.
pub async fn revoke(access: &Access<Admin>, dashboard: &Name, id: &Name) -> Result<()> {
    let store = access.store();
    let owners = id_records::token_owners(store, access.stored_domain()).await?;
    let link = find_key(&mut AuthLookup::consistent(store), id)
        .await?
        .filter(|link| owners.contains(&link.owner) && link.shared_dashboard() == Some(dashboard))
        .ok_or(Error::NotFound(NOUN))?;
    let before = json!({"id": id, "name": link.name});
    let log = access.audit_log();
    let writes = vec![
        Write::delete(Token::key(id)).when(Condition::Exists("id")),
        log.action_entry("share.revoked", dashboard, &before, &Value::Null)?,
    ];
    if !store.commit(writes).await? {
        return Err(Error::NotFound(NOUN));
    }
    Ok(())
}
