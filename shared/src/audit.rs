//! Reads a domain's audit log.

use series::Range;
use store::{Page, PageRequest, Query, Result, records};

use crate::{
    access::{Access, Admin},
    audit_log::{AUDIT, Entry},
};

/// Newest first.
pub async fn list(
    access: &Access<Admin>,
    range: Range,
    wanted: impl Fn(&Entry) -> bool,
    request: &PageRequest,
) -> Result<Page<Entry>> {
    let shelf = access.shelf();
    let mut lister = shelf.lister(Query { backward: true, ..shelf.query(records::stamped(AUDIT, range)) }, request)?;
    while let Some(found) = shelf.read(&mut lister).await? {
        lister.keep(found.into_iter().filter(|listed| wanted(&listed.item)));
    }
    Ok(lister.finish())
}
