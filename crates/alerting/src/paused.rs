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
    Attempt, Name, Page, PageItem, PageRequest, Query, Result,
    pagination::{ListSource, Paginator},
    retry_on_conflict,
    schema::Table,
};
use utoipa::ToSchema;

/// A thing that was restored from a backup and has not reported since. Its alerts are paused.
#[derive(Serialize, ToSchema)]
pub struct PausedThing {
    pub thing: Name,
}

/// Lists the paused things in order of name. Disabled things are left out, since they raise no
/// alerts anyway.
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

/// Resumes alerts for all the domain's things, and queues an evaluation of its rules.
pub async fn resume(access: &Access<Admin>) -> Result<()> {
    retry_on_conflict(|| async {
        let domain = access.current_domain().await?;
        let review = ReviewRules {
            domain: access.domain_name().clone(),
            thing: None,
        };
        let writes = vec![
            domain
                .without_attribute(PAUSED)
                .conditional_put(Some(&domain)),
            jobs::queue(&review, access.now())?,
            access.audit_log().action_entry(
                "notices.resumed",
                access.domain_name(),
                &Value::Null,
                &Value::Null,
            )?,
        ];
        Ok(Attempt::done_if(access.store().commit(writes).await?, ()))
    })
    .await
}
