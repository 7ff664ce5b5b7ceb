//! Lists the restored things whose alerts are paused, and resumes them.

use serde::Serialize;
use serde_json::Value;
use shared::{
    access::{Access, Admin, View},
    jobs,
    models::{
        Thing,
        marks::{PAUSED, is_paused},
    },
    tasks::ReviewRules,
};
use store::{
    Backoff, Name, Page, PageItem, PageRequest, Query, Result,
    pagination::{ListSource, Paginator},
    schema::Table,
};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct PausedThing {
    pub thing: Name,
}

/// By name, without those that are disabled, which raise no alerts anyway.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<PausedThing>> {
    let domain = access.current_domain().await?;
    if !domain.item.contains_key(PAUSED) {
        return Ok(Page {
            items: Vec::new(),
            next: None,
            unreadable: 0,
        });
    }
    let mut paginator = Paginator::new(
        access.store(),
        ListSource::Query(Query::new(Table::Things, access.domain_name())),
        request,
    );
    while let Some(found) = paginator.read_entities::<Thing>().await? {
        let paused = found
            .into_iter()
            .filter(|listed| is_paused(&domain, &listed.item) && !listed.item.value.disabled);
        paginator.extend(paused.map(|PageItem { position, item }| PageItem {
            position,
            item: PausedThing {
                thing: item.value.thing,
            },
        }));
    }
    Ok(paginator.finish())
}

/// Ends the pause of all the domain's things, and has its rules look at them.
pub async fn resume(access: &Access<Admin>) -> Result<()> {
    let mut backoff = Backoff::default();
    loop {
        let domain = access.current_domain().await?;
        let review = ReviewRules {
            domain: access.domain_name().clone(),
            thing: None,
        };
        let writes = vec![
            domain.without(PAUSED).conditional_put(Some(&domain)),
            jobs::queue(&review, access.now())?,
            access.audit_log().action_entry(
                "notices.resumed",
                access.domain_name(),
                &Value::Null,
                &Value::Null,
            )?,
        ];
        if access.store().commit(writes).await? {
            return Ok(());
        }
        backoff.wait().await?;
    }
}
