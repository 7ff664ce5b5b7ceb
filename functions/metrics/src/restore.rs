//! Restore readings from a backup.

use axum::Json;
use restore::{Batch, RestoreOutcome};
use shared::access::{Access, WriteReadings};
use web::{Auth, Body, DomainPath, Result};

/// Restore up to 1,000 readings. For operators, during a restore.
///
/// The body is `{"items": [{"thing": NAME, "reading": READING}]}`, where READING has the form that
/// a range query returns. Retention applies, but the other limits on new readings do not.
#[utoipa::path(post, path = "/v1/domains/{domain}/restore/metrics", params(DomainPath), request_body = Object,
    responses((status = 200, description = "Which readings were refused", body = RestoreOutcome)))]
pub async fn restore_readings(
    Auth(access): Auth<Access<WriteReadings>>,
    body: Body,
) -> Result<Json<RestoreOutcome>> {
    body.require_json()?;
    let batch = Batch::parse(body.bytes())?;
    let outcome = restore::restore_readings(&access, &batch.items).await?;
    Ok(Json(outcome))
}
