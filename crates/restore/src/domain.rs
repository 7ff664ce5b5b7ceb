//! Starts and finishes the restore of a domain.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};
use shared::{
    access::{Access, Admin, Operator},
    domains,
    models::{
        Domain,
        marks::{RESTORING, is_being_restored},
    },
};
use store::{Backoff, Error, Name, Result, Stored, Username, entity::check_length, get_text, text};
use telemetry::pause;
use utoipa::ToSchema;

use crate::entities;

/// What a restore was started with. Only a restore with the same source may finish it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreSource {
    /// The SHA-256 of the backup's lines.
    pub backup: String,
    /// The options of `thingstead restore` that decide who becomes a member.
    #[serde(default)]
    pub options: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RestoreStatus {
    /// Null unless a restore has created the domain and has not finished.
    #[schema(required)]
    pub unfinished: Option<RestoreSource>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreStart {
    pub source: RestoreSource,
    /// The domain as the backup has it.
    #[schema(value_type = Object)]
    pub settings: Box<RawValue>,
    /// The first admin, by default the caller.
    pub admin: Option<Username>,
}

/// Creates the domain, marked as being restored and with its notices paused. It starts unsuspended, so that it takes
/// its readings.
pub async fn start(
    operator: &Operator,
    name: &Name,
    start: RestoreStart,
) -> Result<Stored<Domain>> {
    let lengths = check_length("backup", Some(&start.source.backup), 64).and(check_length(
        "options",
        Some(&start.source.options),
        16_384,
    ));
    lengths.map_err(|flaw| Error::Invalid(vec![flaw]))?;
    let fixed = [("domain", json!(name)), ("suspended", json!(false))];
    let domain = entities::rebuild(&start.settings, &fixed, Stored::<Domain>::new)?;
    let domain = pause::pause_domain(domain).with_attribute(RESTORING, text(json!(start.source)));
    let admin = start.admin.as_ref().unwrap_or(operator.username());
    domains::insert_new(
        operator.caller().store(),
        domain,
        admin,
        operator.username(),
    )
    .await
}

pub async fn status(access: &Access<Admin>) -> Result<RestoreStatus> {
    let domain = access.current_domain().await?;
    let unfinished = get_text(&domain.item, RESTORING)
        .map(serde_json::from_str)
        .transpose();
    Ok(RestoreStatus {
        unfinished: unfinished.map_err(Error::storage)?,
    })
}

/// Ends the restore, after which the domain takes only ordinary requests.
pub async fn finish(access: &Access<Admin>) -> Result<()> {
    access.caller().require_operator("restore a backup")?;
    let mut backoff = Backoff::default();
    let mut domain = require_restoring(access).await?;
    while is_being_restored(&domain) {
        let entry = access.audit_log().action_entry(
            "domain.restored",
            access.domain_name(),
            &Value::Null,
            &Value::Null,
        )?;
        if access
            .store()
            .commit(vec![
                domain.without(RESTORING).conditional_put(Some(&domain)),
                entry,
            ])
            .await?
        {
            break;
        }
        backoff.wait().await?;
        domain = access.current_domain().await?;
    }
    Ok(())
}

/// The domain as it is now, if the caller may restore into it.
pub(crate) async fn require_restoring<N>(access: &Access<N>) -> Result<Stored<Domain>> {
    access.caller().require_operator("restore a backup")?;
    let domain = access.current_domain().await?;
    if !is_being_restored(&domain) {
        let detail = format!(
            "no restore of the domain `{}` is under way",
            access.domain_name()
        );
        return Err(Error::Conflict {
            code: "not_restoring",
            detail,
        });
    }
    Ok(domain)
}
