//! Checks that a query can use the time index, and finds the things that the index does not cover.

use shared::{
    access::{Access, View},
    jobs::{self, Task},
    metrics::{ThingReadings, layout::things_with_layout},
    tasks::FillTimeIndex,
};
use store::{Error, PageRequest, Result};

use crate::{ThingFilter, select_things};

/// The selected things that have non-standard keys. Their rows do not sort by time, so a query must
/// read them separately.
pub async fn unindexed_things(
    access: &Access<View>,
    thing_filter: &ThingFilter,
) -> Result<Vec<ThingReadings>> {
    let mut names = things_with_layout(access.store(), access.domain_name()).await?;
    names.retain(|name| thing_filter.names.is_empty() || thing_filter.names.contains(name));
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let request = PageRequest {
        limit: names.len(),
        after: None,
    };
    let unindexed = ThingFilter {
        names,
        labels: thing_filter.labels.clone(),
    };
    Ok(select_things(access, &unindexed, &request).await?.things)
}

/// Fails unless the index has the rows of all things with standard keys.
pub(crate) async fn require_complete_index(access: &Access<View>) -> Result<()> {
    if !access.domain().time_index {
        return Err(Error::invalid(
            "via",
            "this domain does not have `time_index`; turn it on, or leave `via` out",
        ));
    }
    let backfill = FillTimeIndex {
        domain: access.domain_name().clone(),
    };
    if access
        .store()
        .get(&jobs::key(&backfill.name()))
        .await?
        .is_some()
    {
        let detail = "the time index is still being filled with earlier readings, and the reply would lack some; \
                      leave `via` out, or try again later";
        return Err(Error::Conflict {
            code: "index_filling",
            detail: detail.into(),
        });
    }
    Ok(())
}
