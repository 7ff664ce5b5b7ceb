//! Finds a user's memberships through `username_index`.
//!
//! In a table that was created by hand, the index may have no sort key and may project only keys. So all of a user's
//! index entries are read, and only their domain names are used.

use std::collections::BTreeSet;

use store::{
    Page, PageItem, PageRequest, Query, ReadConsistency, Result, Store, Stored, get_text,
    schema::Table,
};

use super::lookup::load_current_memberships;
use crate::models::{Domain, Membership, User};

/// Limits the reads for one page. If most index entries give no access, the reply is a short page with a cursor.
const MAX_ROUNDS: usize = 20;
const NAMES_PER_LATER_ROUND: usize = 1_000;

/// The names of the user's domains according to the index, which can lag.
pub(super) async fn domain_names(store: &Store, username: &str) -> Result<BTreeSet<String>> {
    let items = store
        .query_all(Query::index(Table::Memberships, username))
        .await?;
    Ok(items
        .iter()
        .filter_map(|item| get_text(item, "domain").map(str::to_owned))
        .collect())
}

/// Every membership with that username, including any that are left over from a deleted user of the same name.
pub async fn list_by_username(store: &Store, username: &str) -> Result<Vec<Stored<Membership>>> {
    let keys: Vec<_> = domain_names(store, username)
        .await?
        .iter()
        .map(|domain| Membership::key(domain, username))
        .collect();
    let mut found = store
        .get_many(keys.clone(), ReadConsistency::Consistent)
        .await?;
    Ok(keys
        .iter()
        .filter_map(|key| Stored::decode(found.remove(key)?))
        .collect())
}

/// A page of the user's domains, by name. `to_item` turns a membership and its domain into an item of the page.
pub(crate) async fn page_for_user<T>(
    store: &Store,
    user: &Stored<User>,
    request: &PageRequest,
    to_item: impl Fn(Stored<Membership>, Stored<Domain>) -> T,
) -> Result<Page<T>> {
    let names = domain_names(store, &user.value.username).await?;
    let mut names = names
        .into_iter()
        .filter(|name| Some(name) > request.after.as_ref())
        .peekable();
    let mut page = Page {
        items: Vec::new(),
        next: None,
        unreadable: 0,
    };
    for round in 0..MAX_ROUNDS {
        // One more than asked for shows whether there is a next page.
        let count = if round == 0 {
            request.limit + 1
        } else {
            NAMES_PER_LATER_ROUND
        };
        let batch: Vec<String> = names.by_ref().take(count).collect();
        for (membership, domain) in load_current_memberships(store, user, &batch).await? {
            page.items.push(PageItem {
                position: domain.value.domain.to_string(),
                item: to_item(membership, domain),
            });
        }
        page.next = names.peek().and(batch.last()).cloned();
        if page.next.is_none() || page.items.len() > request.limit || store.is_budget_spent() {
            break;
        }
    }
    if page.items.len() > request.limit {
        page.items.truncate(request.limit);
        page.next = page.items.last().map(|last| last.position.clone());
    }
    Ok(page)
}
