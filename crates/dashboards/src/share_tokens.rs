//! Finds and deletes the tokens of share links.
//!
//! These tokens are indexed together with their domain's keys, so the domain's purge deletes them.

use shared::{
    access::Access,
    id_records,
    models::{Token, TokenHolder},
};
use store::{Name, Query, Result, schema::Table};

/// Whether the caller may open the dashboard with this id. Only a share link is tied to one.
pub(crate) fn may_open<N>(access: &Access<N>, id: &str) -> bool {
    dashboard_id(access.caller().token()).is_none_or(|own| own == id)
}

/// `None` unless the token is a share link.
pub(crate) fn dashboard_id(token: &Token) -> Option<&str> {
    match &token.holder {
        TokenHolder::Share { dashboard_id, .. } => Some(dashboard_id),
        _ => None,
    }
}

/// The unexpired links of all the domain's dashboards. This reads an index, which can lag by a
/// moment.
pub(crate) async fn of_domain<N>(access: &Access<N>) -> Result<Vec<Token>> {
    let store = access.store();
    let mut links = Vec::new();
    for owner in id_records::token_owners(store, access.stored_domain()).await? {
        let items = store.query_all(Query::index(Table::Tokens, &owner)).await?;
        let tokens = items
            .iter()
            .filter_map(|item| Token::decode(item, store.now()));
        links.extend(tokens.filter(|token| token.shared_dashboard().is_some()));
    }
    Ok(links)
}

/// Deletes the links of a dashboard that has just been deleted. A link that this misses opens
/// nothing, because no later dashboard has the same id.
pub(crate) async fn delete_for<N>(access: &Access<N>, dashboard: &Name) -> Result<()> {
    let mut links = of_domain(access).await?;
    links.retain(|link| link.shared_dashboard() == Some(dashboard));
    let keys = Vec::from_iter(links.iter().map(|link| Token::key(&link.id)));
    access.store().delete_many(Table::Tokens, &keys).await
}
