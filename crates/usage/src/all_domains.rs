//! Lists one month's usage of all domains, for an operator: first the live domains, and then the
//! deleted ones.

use shared::{access::Operator, domains};
use store::{
    Error, Page, PageItem, PageRequest, Query, Result, SortKeyCondition, Store,
    pagination::{ListSource, Paginator},
    schema::Table,
};

use crate::{deleted_domain, history::History, keys, month::Month, report::Usage, schedule};

/// One page of the domains' usage in `month`, which is the current month by default.
pub async fn list_all(
    operator: &Operator,
    month: Option<Month>,
    request: &PageRequest,
) -> Result<Page<Usage>> {
    let store = operator.caller().store();
    let month = Month::requested(month, store.now())?;
    // A domain's name has no `#`, so such a position is among the deleted domains.
    let is_past_live = request
        .after
        .as_ref()
        .is_some_and(|after| after.contains('#'));
    if is_past_live {
        return list_deleted(store, month, request).await;
    }
    let mut page = list_live(operator, month, request).await?;
    if page.next.is_some() {
        return Ok(page);
    }
    let room = request.limit - page.items.len();
    let rest = PageRequest {
        limit: room.max(1),
        after: None,
    };
    let deleted = list_deleted(store, month, &rest).await?;
    if room > 0 {
        page.next = deleted.next;
        page.items.extend(deleted.items);
    } else if !deleted.items.is_empty() {
        page.next = Some(keys::deleted_domains(month));
    }
    Ok(page)
}

async fn list_live(
    operator: &Operator,
    month: Month,
    request: &PageRequest,
) -> Result<Page<Usage>> {
    let store = operator.caller().store();
    let counted_until = schedule::counted_until(store).await?;
    let domains = domains::list(operator.caller(), request).await?;
    let mut page: Page<Usage> = Page {
        items: Vec::new(),
        next: domains.next,
        unreadable: domains.unreadable,
    };
    for PageItem { position, item } in domains.items {
        // Half of the time is left for the next domain, which may have many things.
        if store.is_budget_half_spent()
            && let Some(last) = page.items.last()
        {
            page.next = Some(last.position.clone());
            break;
        }
        let usage = History::load(store, &item)
            .await?
            .usage(month, counted_until);
        page.items.push(PageItem {
            position,
            item: usage,
        });
    }
    Ok(page)
}

async fn list_deleted(store: &Store, month: Month, request: &PageRequest) -> Result<Page<Usage>> {
    let prefix = keys::deleted_domains(month);
    if request
        .after
        .as_ref()
        .is_some_and(|after| !after.starts_with(&prefix))
    {
        return Err(Error::malformed(
            "cursor",
            "this cursor belongs to another month",
        ));
    }
    let query = Query {
        sort: SortKeyCondition::Prefix(prefix),
        ..Query::new(Table::Records, keys::INSTALLATION)
    };
    let mut paginator = Paginator::new(store, ListSource::Query(query), request);
    while let Some(found) = paginator.read().await? {
        for PageItem { position, item } in found {
            let item = deleted_domain::decode(&item)?;
            paginator.extend([PageItem { position, item }]);
        }
    }
    Ok(paginator.finish())
}
