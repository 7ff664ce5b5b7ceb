//! Reads a domain's audit log.

use series::Range;
use store::{Page, PageRequest, Result, records};

use crate::{
    access::{Access, Admin},
    audit_log::{AUDIT, AuditEntry},
};

/// Lists the entries in `range` for which `wanted` is true, newest first.
pub async fn list(
    access: &Access<Admin>,
    range: Range,
    wanted: impl Fn(&AuditEntry) -> bool,
    request: &PageRequest,
) -> Result<Page<AuditEntry>> {
    let records = access.records();
    let mut query = records.query(records::time_range_keys(AUDIT, range));
    query.backward = true;
    let mut paginator = records.paginator(query, request)?;
    while let Some(found) = records.read_page(&mut paginator).await? {
        paginator.extend(found.into_iter().filter(|listed| wanted(&listed.item)));
    }
    Ok(paginator.finish())
}
