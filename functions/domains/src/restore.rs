//! The start and the end of a restore, its audit log, and resuming its notices.

use alerting::paused;
use axum::{Json, http::StatusCode};
use restore::{Batch, Outcome, Start, Status};
use shared::{
    access::{Access, Admin, Operator},
    models::Domain,
};
use web::{Body, DomainPath, Path, Proof, Result, Tagged};

/// Create a domain to restore a backup into, as `thingstead restore` does. For operators.
#[utoipa::path(put, path = "/v1/domains/{domain}/restore", params(DomainPath), request_body = Start,
    responses((status = 201, description = "The new domain", body = Domain)))]
pub async fn start_restore(
    Proof(operator): Proof<Operator>,
    Path(path): Path<DomainPath>,
    body: Body,
) -> Result<Tagged<Domain>> {
    body.expect_json()?;
    Ok(Tagged::created(restore::start(&operator, &path.domain, restore::parse(body.bytes())?).await?))
}

/// Tell whether a restore of the domain is unfinished, and from which backup. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/restore", params(DomainPath),
    responses((status = 200, description = "The state of the restore", body = Status)))]
pub async fn get_restore(Proof(access): Proof<Access<Admin>>) -> Result<Json<Status>> {
    Ok(Json(restore::status(&access).await?))
}

/// Restore up to 1,000 entries of the audit log. For operators, during a restore.
///
/// The body is `{"items": [{"entry": ENTRY, "position": N}]}`, where N counts the entries from the oldest on.
#[utoipa::path(post, path = "/v1/domains/{domain}/restore/audit", params(DomainPath), request_body = Object,
    responses((status = 200, description = "Which entries were refused", body = Outcome)))]
pub async fn restore_audit_log(Proof(access): Proof<Access<Admin>>, body: Body) -> Result<Json<Outcome>> {
    body.expect_json()?;
    let batch = Batch::parse(body.bytes())?;
    Ok(Json(restore::restore_entries(&access, &batch.items).await?))
}

/// Finish a restore. For operators.
#[utoipa::path(post, path = "/v1/domains/{domain}/restore/finish", params(DomainPath),
    responses((status = 204, description = "The domain takes no more of the backup")))]
pub async fn finish_restore(Proof(access): Proof<Access<Admin>>) -> Result<StatusCode> {
    restore::finish(&access).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Have rules raise alerts and send notices for restored things that have not reported yet. For admins.
#[utoipa::path(post, path = "/v1/domains/{domain}/notices/resume", params(DomainPath),
    responses((status = 204, description = "No thing of the domain is paused")))]
pub async fn resume_notices(Proof(access): Proof<Access<Admin>>) -> Result<StatusCode> {
    paused::resume(&access).await?;
    Ok(StatusCode::NO_CONTENT)
}
