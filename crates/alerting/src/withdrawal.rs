//! Withdraws an escalation that is still queued when its alert is acknowledged.

use shared::access::System;
use store::{Result, records::DomainRecords};

use crate::{
    alert::{self, StoredAlert},
    delivery::Delivery,
};

impl Delivery {
    /// Whether the notice must no longer be sent. Only an escalation costs a read.
    pub(crate) async fn is_withdrawn(&self, system: &System) -> Result<bool> {
        if !self.is_escalation {
            return Ok(false);
        }
        let records = DomainRecords {
            store: system.store().clone(),
            domain: self.domain.clone(),
            domain_id: self.domain_id.clone(),
        };
        let record = records
            .get::<StoredAlert>(alert::sort_key(&self.alert))
            .await?;
        Ok(record
            .value
            .is_some_and(|stored| stored.alert.acked_by.is_some()))
    }
}
