//! List the things that have been quiet longest.

use axum::response::Response;
use shared::access::{Access, View};
use telemetry::{LastSeen, MAX_LAST_SEEN_THINGS, ThingsParams};
use web::{Auth, DomainPath, Format, List, ListWriter, PageParams, Pagination, Query, Result};

use crate::things::SearchParams;

/// List things by the time of their newest reading, the oldest first.
///
/// Things without readings come before all others. All pages show the moment at which the first
/// page was read. Each page reads the newest reading of every selected thing, so prefer one large
/// page to many small pages. At most 10,000 things can be selected, and `limit` can be as large.
#[utoipa::path(get, path = "/v1/domains/{domain}/last-seen", params(DomainPath, ThingsParams, SearchParams, PageParams),
    responses((status = 200, description = "A page of things", body = List<LastSeen>)))]
pub async fn list_last_seen(
    Auth(access): Auth<Access<View>>,
    Query(things): Query<ThingsParams>,
    Query(SearchParams { search }): Query<SearchParams>,
    pagination: Pagination,
) -> Result<Response> {
    let filter = things.into_filter()?;
    let cursor = pagination.decode_cursor()?;
    let limit = pagination.limit(100, MAX_LAST_SEEN_THINGS)?;
    let mut writer = ListWriter::new(Format::Json);
    let write = |thing: &LastSeen| writer.push(thing);
    let page = telemetry::list_last_seen(&access, &filter, &search, cursor, limit, write).await?;
    Ok(writer.finish(&pagination, page.next.as_ref(), &page.warnings))
}
