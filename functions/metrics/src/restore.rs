//! Readings from a backup.

use axum::Json;
use restore::{Batch, Outcome};
use shared::access::{Access, WriteReadings};
use web::{Body, DomainPath, Proof, Result};

/// Restore up to 1,000 readings. For operators, during a restore.
///
/// The body is `{"items": [{"thing": NAME, "reading": READING}]}`, with each reading as a range shows it. The limits on
/// new readings do not hold, other than retention.
#[utoipa::path(post, path = "/v1/domains/{domain}/restore/metrics", params(DomainPath), request_body = Object,
    responses((status = 200, description = "Which readings were refused", body = Outcome)))]
pub async fn restore_readings(Proof(access): Proof<Access<WriteReadings>>, body: Body) -> Result<Json<Outcome>> {
    body.expect_json()?;
    let batch = Batch::parse(body.bytes())?;
    Ok(Json(restore::restore_readings(&access, &batch.items).await?))
}
