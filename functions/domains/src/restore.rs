//! The start and the end of a restore, its audit log, and resuming its notices.

use alerting::paused;
use axum::{Json, http::StatusCode};
use restore::{Batch, RestoreOutcome, RestoreStart, RestoreStatus};
use shared::{
    access::{Access, Admin, Operator},
    models::Domain,
};
use web::{Auth, Body, DomainPath, Path, Result, WithEtag};

/// Create a domain to restore a backup into, as `thingstead restore` does. For operators.
#[utoipa::path(put, path = "/v1/domains/{domain}/restore", params(DomainPath), request_body = RestoreStart,
    responses((status = 201, description = "The new domain", body = Domain)))]
pub async fn start_restore(
    Auth(operator): Auth<Operator>,
    Path(path): Path<DomainPath>,
    body: Body,
) -> Result<WithEtag<Domain>> {
    body.require_json()?;
    Ok(WithEtag::created(
        restore::start(&operator, &path.domain, restore::parse(body.bytes())?).await?,
    ))
}

/// Tell whether a restore of the domain is unfinished, and from which backup. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/restore", params(DomainPath),
    responses((status = 200, description = "The state of the restore", body = RestoreStatus)))]
pub async fn get_restore(Auth(access): Auth<Access<Admin>>) -> Result<Json<RestoreStatus>> {
    Ok(Json(restore::status(&access).await?))
}

/// Restore up to 1,000 entries of the audit log. For operators, during a restore.
///
/// The body is `{"items": [{"entry": ENTRY, "position": N}]}`, where N counts the entries from the oldest on.
#[utoipa::path(post, path = "/v1/domains/{domain}/restore/audit", params(DomainPath), request_body = Object,
    responses((status = 200, description = "Which entries were refused", body = RestoreOutcome)))]
pub async fn restore_audit_log(
    Auth(access): Auth<Access<Admin>>,
    body: Body,
) -> Result<Json<RestoreOutcome>> {
    body.require_json()?;
    let batch = Batch::parse(body.bytes())?;
    Ok(Json(restore::restore_entries(&access, &batch.items).await?))
}

/// Finish a restore. For operators.
#[utoipa::path(post, path = "/v1/domains/{domain}/restore/finish", params(DomainPath),
    responses((status = 204, description = "The domain takes no more of the backup")))]
pub async fn finish_restore(Auth(access): Auth<Access<Admin>>) -> Result<StatusCode> {
    restore::finish(&access).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Have rules raise alerts and send notices for restored things that have not reported yet. For admins.
#[utoipa::path(post, path = "/v1/domains/{domain}/notices/resume", params(DomainPath),
    responses((status = 204, description = "No thing of the domain is paused")))]
pub async fn resume_notices(Auth(access): Auth<Access<Admin>>) -> Result<StatusCode> {
    paused::resume(&access).await?;
    Ok(StatusCode::NO_CONTENT)
}
