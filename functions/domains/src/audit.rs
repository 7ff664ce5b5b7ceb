use axum::response::Response;
use serde::Deserialize;
use shared::{
    access::{Access, Admin},
    audit,
    audit_log::AuditEntry,
};
use utoipa::IntoParams;
use web::{Auth, DomainPath, List, PageParams, Pagination, Query, Result, TimeParams};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only actions that start with this, such as `thing.` or `write.refused`.
    action: Option<String>,
    /// Only entries about this name.
    target: Option<String>,
}

/// Read who changed what and when, newest first, with a sample of refused writes. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/audit", params(DomainPath, TimeParams, Filter, PageParams),
    responses((status = 200, description = "A page of entries", body = List<AuditEntry>)))]
pub async fn read_audit_log(
    Auth(access): Auth<Access<Admin>>,
    (Query(time), Query(filter)): (Query<TimeParams>, Query<Filter>),
    pagination: Pagination,
) -> Result<Response> {
    let is_wanted = |entry: &AuditEntry| {
        filter
            .action
            .as_ref()
            .is_none_or(|start| entry.action.starts_with(start))
            && filter
                .target
                .as_ref()
                .is_none_or(|target| entry.target == *target)
    };
    Ok(pagination.reply(
        audit::list(
            &access,
            time.range(&access)?,
            is_wanted,
            &pagination.page_request()?,
        )
        .await?,
    ))
}
