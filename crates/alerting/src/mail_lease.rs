//! Limits the connections to the SMTP server across processes. On AWS, several workers and the
//! alerts function can send mail at the same time.

use jiff::{SignedDuration, Timestamp};
use shared::metrics::skew::is_from_wrong_clock;
use store::{
    Condition, Item, Key, ReadConsistency, Result, Store, Write, get_text, schema::Table, text,
};

/// Microsoft 365 refuses a mailbox's fourth connection.
pub const MAX_SMTP_CONNECTIONS: usize = 3;
/// The leases' partition in the records table. No domain can have this name.
const PARTITION: &str = "$mail";
const HOLDER: &str = "holder";
const UNTIL: &str = "until";
/// Longer than a send can take. The lease of a killed process expires after this time.
const LEASE_TIME: SignedDuration = SignedDuration::from_secs(30);

/// The installation's leases: one for each SMTP connection that may be open at a time.
pub struct MailLeases {
    pub(crate) store: Store,
}

/// The right to have one SMTP connection open.
pub struct MailLease {
    key: Key,
    /// The condition that nobody else has taken over the lease.
    is_still_held: Condition,
}

fn is_held(item: &Item, now: Timestamp) -> bool {
    let until = get_text(item, UNTIL).and_then(|time| time.parse::<Timestamp>().ok());
    until.is_some_and(|until| now < until && !is_from_wrong_clock(until, now))
}

impl MailLeases {
    /// How long the current request or worker tick may still wait before it starts to send.
    pub fn time_left(&self) -> SignedDuration {
        self.store.deadline().duration_since(self.store.now())
    }

    /// Takes a free lease. `None` if all leases are held.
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
            let mut item = key.to_item();
            item.insert(UNTIL.into(), text(now + LEASE_TIME));
            let old_holder = old.and_then(|item| item.get(HOLDER)).cloned();
            let (claim, holder) = Write::put_versioned(Table::Records, item, HOLDER, old_holder);
            if self.store.write(claim).await? {
                let is_still_held = Condition::Equals(HOLDER, holder);
                return Ok(Some(MailLease { key, is_still_held }));
            }
        }
        Ok(None)
    }

    pub async fn release(&self, lease: MailLease) -> Result<()> {
        let delete = Write::delete(lease.key).when(lease.is_still_held);
        self.store.write(delete).await?;
        Ok(())
    }
}
