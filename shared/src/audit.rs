//! Reads a domain's audit log.

use series::Range;
use store::{Page, PageRequest, Query, Result, records};

use crate::{
    access::{Access, Admin},
    audit_log::{AUDIT, AuditEntry},
};

/// Newest first.
pub async fn list(
    access: &Access<Admin>,
    range: Range,
    wanted: impl Fn(&AuditEntry) -> bool,
    request: &PageRequest,
) -> Result<Page<AuditEntry>> {
    let records = access.records();
    let mut paginator = records.paginator(
        Query {
            backward: true,
            ..records.query(records::time_range_keys(AUDIT, range))
        },
        request,
    )?;
    while let Some(found) = records.read_page(&mut paginator).await? {
        paginator.extend(found.into_iter().filter(|listed| wanted(&listed.item)));
    }
    Ok(paginator.finish())
}
