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
    things,
};
use store::{Attempt, Name, Page, PageRequest, Result, Stored, retry_on_conflict};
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
    let is_listed = |thing: &Stored<Thing>| is_paused(&domain, thing) && !thing.value.disabled;
    let page = things::list_stored(access, None, is_listed, request).await?;
    Ok(page.map(|thing| PausedThing {
        thing: thing.value.thing,
    }))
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
