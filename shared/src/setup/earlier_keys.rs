//! Finds, once for each data folder, the rows that other tools wrote while release 0.1.0 served it.
//!
//! That release kept no key layouts, and its worker has used up those rows' stream records. Without this
//! scan, a read of a range would lack such rows and could not tell.

use std::collections::BTreeMap;

use super::{Survey, TablePlan};
use crate::{
    Result,
    access::System,
    schema::Table,
    store::{Key, Write},
};

/// The item that exists once the scan is done. No token has such an id.
fn marker() -> Key {
    Key::new(Table::Tokens, "setup#keys_scanned", "")
}

/// Makes all rows under keys unlike ours count, unless an earlier call has. `announce` is called before
/// any rows are scanned, since that can take minutes.
pub async fn adopt_earlier_keys(system: &System, announce: impl FnOnce()) -> Result<()> {
    let store = &system.store;
    if store.get(&marker()).await?.is_some() {
        return Ok(());
    }
    if !store.scan(Table::Metrics, None, 1).await?.items.is_empty() {
        announce();
        let plan = TablePlan::read(system).await?;
        let survey = Survey::read(system, &plan, &BTreeMap::new(), true).await?;
        survey.adopt_keys(system, &survey.answers).await?;
    }
    store.write(Write::put(Table::Tokens, marker().encode())).await.map(drop)
}
