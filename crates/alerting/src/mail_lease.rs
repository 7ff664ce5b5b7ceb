//! Limits the connections to the SMTP server across processes. On AWS, several workers and the alerts function can
//! send mail at the same time.

use jiff::{SignedDuration, Timestamp};
use shared::metrics::skew::is_from_wrong_clock;
use store::{
    Condition, Item, Key, ReadConsistency, Result, Store, Write, get_text, random_id,
    schema::Table, text,
};

/// Microsoft 365 refuses a mailbox's fourth connection.
pub const MAX_SMTP_CONNECTIONS: usize = 3;
/// In the records table. No domain can have this name.
const PARTITION: &str = "$mail";
const HOLDER: &str = "holder";
const UNTIL: &str = "until";
/// Outlasts a send. A lease that a killed process left behind is free again after this.
const LEASE_TIME: SignedDuration = SignedDuration::from_secs(30);

/// The installation's leases, one for each connection that it may have open.
pub struct MailLeases {
    pub(crate) store: Store,
}

/// The right to have one connection open.
pub struct MailLease {
    key: Key,
    holder: String,
}

fn is_held(item: &Item, now: Timestamp) -> bool {
    let until = get_text(item, UNTIL).and_then(|time| time.parse::<Timestamp>().ok());
    until.is_some_and(|until| now < until && !is_from_wrong_clock(until, now))
}

impl MailLeases {
    /// How long the request or tick may still wait before it starts to send.
    pub fn time_left(&self) -> SignedDuration {
        self.store.deadline().duration_since(self.store.now())
    }

    /// `None` if all leases are held.
    pub async fn acquire(&self) -> Result<Option<MailLease>> {
        let key_of = |number| Key::new(Table::Records, PARTITION, &format!("connection#{number}"));
        let keys: Vec<Key> = (0..MAX_SMTP_CONNECTIONS).map(key_of).collect();
        let found = self
            .store
            .get_many(keys.clone(), ReadConsistency::Consistent)
            .await?;
        for key in keys {
            let now = self.store.now();
            let old = found.get(&key);
            if old.is_some_and(|item| is_held(item, now)) {
                continue;
            }
            let holder = random_id();
            let mut item = key.to_item();
            item.insert(HOLDER.into(), text(&holder));
            item.insert(UNTIL.into(), text(now + LEASE_TIME));
            let is_unchanged =
                Condition::unchanged(HOLDER, old.and_then(|item| item.get(HOLDER)).cloned());
            // The SDK may send the write again after it was applied.
            let is_resent = Condition::Equals(HOLDER, text(&holder));
            let claim = Write::put(Table::Records, item)
                .when(Condition::Any(vec![is_unchanged, is_resent]));
            if self.store.write(claim).await? {
                return Ok(Some(MailLease { key, holder }));
            }
        }
        Ok(None)
    }

    pub async fn release(&self, lease: MailLease) -> Result<()> {
        let is_ours = Condition::Equals(HOLDER, text(&lease.holder));
        self.store
            .write(Write::delete(lease.key).when(is_ours))
            .await
            .map(drop)
    }
}
