//! Read and write a thing's rows exactly as they are stored, for backup and restore.

use axum::{http::StatusCode, response::Response};
use serde::Deserialize;
use shared::access::{Access, Admin, View};
use store::{Error, PageRequest};
use telemetry::foreign::RawRow;
use utoipa::IntoParams;
use web::{Auth, Body, List, PageParams, Pagination, Path, Query, Result, ThingPath};

const MAX_ROWS: usize = 1_000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RawParams {
    /// Return an empty list, unless the thing is known to have rows that another tool wrote with
    /// a different key format.
    #[serde(default)]
    only_foreign: bool,
}

/// List a thing's rows exactly as they are stored, ordered by key.
///
/// `thingstead backup` uses this for things that have rows in another tool's key format.
#[utoipa::path(get, path = "/v1/domains/{domain}/things/{thing}/metrics/raw", params(ThingPath, RawParams, PageParams),
    responses((status = 200, description = "A page of rows", body = List<RawRow>)))]
pub async fn list_raw_rows(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<ThingPath>,
    Query(params): Query<RawParams>,
    pagination: Pagination,
) -> Result<Response> {
    let request = PageRequest {
        limit: pagination.limit(MAX_ROWS, MAX_ROWS)?,
        after: pagination.decode_cursor()?,
    };
    let page =
        telemetry::foreign::raw_rows(&access, &path.thing, params.only_foreign, &request).await?;
    Ok(pagination.reply(page))
}

/// Store up to 1,000 rows under the sort keys given with them. For operators, during a restore.
///
/// `thingstead restore` uses this. If a row with the same key exists, the two rows are merged.
#[utoipa::path(post, path = "/v1/domains/{domain}/things/{thing}/metrics/raw", params(ThingPath),
    request_body = Vec<RawRow>, responses((status = 204, description = "The rows are stored")))]
pub async fn put_raw_rows(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<ThingPath>,
    body: Body,
) -> Result<StatusCode> {
    body.require_json()?;
    let rows: Vec<RawRow> = restore::parse(body.bytes())?;
    if rows.len() > MAX_ROWS {
        let detail = format!("a request has at most {MAX_ROWS} rows; send several");
        return Err(Error::TooLarge(detail).into());
    }
    restore::restore_raw_rows(&access, &path.thing, rows).await?;
    Ok(StatusCode::NO_CONTENT)
}
