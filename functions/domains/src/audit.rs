//! Read a domain's audit log.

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
pub struct AuditFilter {
    /// Only entries whose `action` starts with this text, such as `thing.` or `write.refused`.
    action: Option<String>,
    /// Only entries whose `target` is exactly this name.
    target: Option<String>,
}

impl AuditFilter {
    fn matches(&self, entry: &AuditEntry) -> bool {
        let action_prefix = self.action.as_deref().unwrap_or_default();
        let target = self.target.as_ref();
        entry.action.starts_with(action_prefix) && target.is_none_or(|name| entry.target == *name)
    }
}

/// Read a domain's audit log, newest entry first. For admins.
///
/// The log shows who changed what and when. It also has a sample of the refused writes.
#[utoipa::path(get, path = "/v1/domains/{domain}/audit", params(DomainPath, TimeParams, AuditFilter, PageParams),
    responses((status = 200, description = "A page of entries", body = List<AuditEntry>)))]
pub async fn read_audit_log(
    Auth(access): Auth<Access<Admin>>,
    Query(time): Query<TimeParams>,
    Query(filter): Query<AuditFilter>,
    pagination: Pagination,
) -> Result<Response> {
    let range = time.range(&access)?;
    let request = pagination.page_request()?;
    let page = audit::list(&access, range, |entry| filter.matches(entry), &request).await?;
    Ok(pagination.reply(page))
}
