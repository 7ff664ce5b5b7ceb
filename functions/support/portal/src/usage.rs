//! The routes for what domains use and cost.

use axum::{Json, http::HeaderMap, response::Response};
use serde::Deserialize;
use shared::access::{Access, Admin, Operator};
use usage::{DomainUsage, Month, Usage};
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};
use web::{Auth, DomainPath, Format, List, ListWriter, PageParams, Pagination, Query, Result};

/// The most domains in a CSV or NDJSON reply that is asked for without `limit`.
const MAX_UNPAGED_DOMAINS: usize = 1_000;

pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(get_usage))
        .routes(routes!(list_usage))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct DomainUsageParams {
    /// A calendar month in UTC. The default is the current month.
    #[param(value_type = Option<String>, example = "2026-11")]
    month: Option<Month>,
    /// Also give this many months before it, in `earlier`.
    #[param(maximum = 36)]
    earlier: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AllUsageParams {
    /// A calendar month in UTC. The default is the current month.
    #[param(value_type = Option<String>, example = "2026-11")]
    month: Option<Month>,
    /// The format of the reply. The default follows the `Accept` header.
    #[param(inline)]
    format: Option<Format>,
}

/// Read what a domain has used in a month, and what that costs. For admins.
///
/// A day's readings are counted in the hours after the day has ended in UTC. The cost is at AWS's
/// list prices, and leaves out queries.
#[utoipa::path(get, path = "/v1/domains/{domain}/usage", params(DomainPath, DomainUsageParams),
    responses((status = 200, description = "The month's usage", body = DomainUsage)))]
async fn get_usage(
    Auth(access): Auth<Access<Admin>>,
    Query(params): Query<DomainUsageParams>,
) -> Result<Json<DomainUsage>> {
    let earlier = params.earlier.unwrap_or(0);
    Ok(Json(usage::get(&access, params.month, earlier).await?))
}

/// List what each domain has used in a month, and what that costs. For operators.
///
/// The domains are in no particular order. Deleted domains that used anything in the month come
/// last. The cost is at AWS's list prices, and leaves out queries.
#[utoipa::path(get, path = "/v1/usage", params(AllUsageParams, PageParams),
    responses((status = 200, description = "A page of domains' usage",
        content((List<Usage> = "application/json"), (String = "text/csv"), (String = "application/x-ndjson")))))]
async fn list_usage(
    Auth(operator): Auth<Operator>,
    Query(params): Query<AllUsageParams>,
    pagination: Pagination,
    headers: HeaderMap,
) -> Result<Response> {
    let format = params
        .format
        .unwrap_or_else(|| Format::from_accept_header(&headers));
    let mut request = pagination.page_request()?;
    if pagination.wants_all(format) {
        request.limit = MAX_UNPAGED_DOMAINS;
    }
    let page = usage::list_all(&operator, params.month, &request).await?;
    // The largest page is under 2 MB, so it always fits.
    let mut writer = ListWriter::new(format).with_columns(["domain"]);
    writer.push_all(page.items.iter().map(|listed| &listed.item));
    writer.finish_or_refuse(&pagination, page.next.as_ref(), &[])
}
