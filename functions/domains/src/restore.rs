//! Start and finish the restore of a domain, restore its audit log, and resume its alerts.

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
    let request = restore::parse(body.bytes())?;
    let domain = restore::start(&operator, &path.domain, request).await?;
    Ok(WithEtag::created(domain))
}

/// Show whether the domain has an unfinished restore, and from which backup. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/restore", params(DomainPath),
    responses((status = 200, description = "The state of the restore", body = RestoreStatus)))]
pub async fn get_restore(Auth(access): Auth<Access<Admin>>) -> Result<Json<RestoreStatus>> {
    Ok(Json(restore::status(&access).await?))
}

/// Restore up to 1,000 entries of the audit log. For operators, during a restore.
///
/// The body is `{"items": [{"entry": ENTRY, "position": N}]}`, where N is the entry's position in
/// the backup's log, counted from the oldest entry.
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
    responses((status = 204, description = "The restore is finished. The domain refuses further restore requests")))]
pub async fn finish_restore(Auth(access): Auth<Access<Admin>>) -> Result<StatusCode> {
    restore::finish(&access).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Resume alerts and notifications for all restored things. For admins.
///
/// Without this request, a restored thing stays paused until it reports.
#[utoipa::path(post, path = "/v1/domains/{domain}/notices/resume", params(DomainPath),
    responses((status = 204, description = "No thing of the domain is paused")))]
pub async fn resume_notices(Auth(access): Auth<Access<Admin>>) -> Result<StatusCode> {
    paused::resume(&access).await?;
    Ok(StatusCode::NO_CONTENT)
}
