//! A user's memberships, by `username_index`.
//!
//! In tables that were made by hand the index may have no sort key, and may hold only keys. So it is read
//! as a whole, in no order, and only for the names of domains.

use std::collections::BTreeSet;

use store::{
    Page, PageItem, PageRequest, Query, ReadConsistency, Result, Store, Stored, get_text,
    schema::Table,
};

use super::lookup::load_current_memberships;
use crate::models::{Domain, Membership, User};

/// Memberships that mostly do not hold give a short page with a cursor, not a long wait.
const MAX_ROUNDS: usize = 20;
const NAMES_PER_LATER_ROUND: usize = 1_000;

/// Sorted. The index can lag.
async fn domain_names(store: &Store, username: &str) -> Result<BTreeSet<String>> {
    let items = store
        .query_all(Query::index(Table::Memberships, username))
        .await?;
    Ok(items
        .iter()
        .filter_map(|item| get_text(item, "domain").map(str::to_owned))
        .collect())
}

/// Every membership with that username, whichever user of the name it was made for.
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

/// A page of the domains that the user is in, by name. `pick` makes each item.
pub(crate) async fn page_for_user<T>(
    store: &Store,
    user: &Stored<User>,
    request: &PageRequest,
    pick: impl Fn(Stored<Membership>, Stored<Domain>) -> T,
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
                item: pick(membership, domain),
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
