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
use store::{
    Attempt, Error, Name, Result, Stored, Username, entity::check_length, get_text,
    retry_on_conflict, text,
};
use telemetry::pause;
use utoipa::ToSchema;

use crate::entities;

/// The backup and the options that a restore was started with. `thingstead restore` resumes an
/// unfinished restore only if both are the same.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreSource {
    /// The SHA-256 of the backup's lines.
    pub backup: String,
    /// The options of `thingstead restore` that decide who becomes a member.
    #[serde(default)]
    pub options: String,
}

/// Whether a domain has an unfinished restore.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RestoreStatus {
    /// Null unless a restore has created the domain and has not finished.
    #[schema(required)]
    pub unfinished: Option<RestoreSource>,
}

/// The request that starts a restore.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreStart {
    pub source: RestoreSource,
    /// The domain's settings from the backup.
    #[schema(value_type = Object)]
    pub settings: Box<RawValue>,
    /// The first admin. Defaults to the caller.
    pub admin: Option<Username>,
}

/// Creates the domain, marked as being restored and with its notifications paused.
///
/// The domain is created unsuspended whatever the backup says, so that it accepts its readings.
pub async fn start(
    operator: &Operator,
    name: &Name,
    start: RestoreStart,
) -> Result<Stored<Domain>> {
    let source = &start.source;
    check_length("backup", Some(&source.backup), 64)
        .and(check_length("options", Some(&source.options), 16_384))
        .map_err(|error| Error::Invalid(vec![error]))?;
    let overrides = [("domain", json!(name)), ("suspended", json!(false))];
    let mut logo_writes = Vec::new();
    let domain = entities::rebuild(&start.settings, &overrides, |settings: Domain| {
        let (domain, writes) = branding::new_domain(settings)?;
        logo_writes = writes;
        Ok(domain)
    })?;
    let domain = pause::pause_domain(domain).with_attribute(RESTORING, text(json!(source)));
    let admin = start.admin.as_ref().unwrap_or(operator.username());
    domains::insert_new(
        operator.caller().store(),
        domain,
        &logo_writes,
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

/// Ends the restore. The domain then refuses further restore requests.
pub async fn finish(access: &Access<Admin>) -> Result<()> {
    // The first try uses the domain that this check has read. A retry reads the domain again.
    let mut already_read = Some(require_restoring(access).await?);
    retry_on_conflict(|| try_finish(access, already_read.take())).await
}

async fn try_finish(
    access: &Access<Admin>,
    already_read: Option<Stored<Domain>>,
) -> Result<Attempt<()>> {
    let domain = match already_read {
        Some(domain) => domain,
        None => access.current_domain().await?,
    };
    if !is_being_restored(&domain) {
        // A concurrent request has finished the restore.
        return Ok(Attempt::Done(()));
    }
    let audit_entry = access.audit_log().action_entry(
        "domain.restored",
        access.domain_name(),
        &Value::Null,
        &Value::Null,
    )?;
    let put = domain
        .without_attribute(RESTORING)
        .conditional_put(Some(&domain));
    let is_committed = access.store().commit(vec![put, audit_entry]).await?;
    Ok(Attempt::done_if(is_committed, ()))
}

/// Fails unless the caller is an operator and the domain is being restored. Returns the domain,
/// freshly read.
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
