//! State that `serve --aws` needs to read the metrics table's stream: the heartbeat of the deployed
//! worker, and the position reached in each shard.

use jiff::SignedDuration;
use shared::access::System;
use store::{
    Key, ReadConsistency, Result, Write, get_text, number,
    schema::{EXPIRES, Table},
    text,
};

/// The partition of this state in the records table. No domain can have this name.
const PARTITION: &str = "$stream";
const VALUE: &str = "value";
const HEARTBEAT: &str = "worker";
const HEARTBEAT_INTERVAL: SignedDuration = SignedDuration::from_mins(5);
/// A deployed worker counts as gone once it has missed two heartbeats.
const HEARTBEAT_TIMEOUT: SignedDuration = SignedDuration::from_mins(12);
/// How long the items are kept. A stream keeps its records for one day, so older positions are
/// useless.
const TTL: SignedDuration = SignedDuration::from_hours(48);

async fn get(system: &System, name: &str) -> Result<Option<String>> {
    let key = Key::new(Table::Records, PARTITION, name);
    let found = system
        .store()
        .get_many(vec![key.clone()], ReadConsistency::Consistent)
        .await?;
    Ok(found
        .get(&key)
        .and_then(|item| get_text(item, VALUE))
        .map(str::to_owned))
}

async fn put(system: &System, name: &str, value: impl ToString) -> Result<()> {
    let mut item = Key::new(Table::Records, PARTITION, name).to_item();
    item.insert(VALUE.into(), text(value));
    item.insert(
        EXPIRES.into(),
        number((system.store().now() + TTL).as_second()),
    );
    system
        .store()
        .write(Write::put(Table::Records, item))
        .await
        .map(drop)
}

async fn has_heartbeat_within(system: &System, period: SignedDuration) -> Result<bool> {
    let last = get(system, HEARTBEAT)
        .await?
        .and_then(|time| time.parse().ok());
    Ok(last.is_some_and(|last| system.store().now().duration_since(last).abs() < period))
}

/// Records that a deployed worker is running. The worker Lambda calls this on each scheduled tick.
///
/// The tables' tags cannot tell this: a stack on existing tables sets no tags, and the tags of a
/// deleted stack remain.
pub async fn send_heartbeat(system: &System) -> Result<()> {
    if has_heartbeat_within(system, HEARTBEAT_INTERVAL).await? {
        return Ok(());
    }
    put(system, HEARTBEAT, system.store().now()).await
}

/// Whether a deployed worker Lambda has recently sent a heartbeat to these tables.
pub async fn has_deployed_worker(system: &System) -> Result<bool> {
    has_heartbeat_within(system, HEARTBEAT_TIMEOUT).await
}

/// The sequence number up to which the shard is known to have been handled.
pub async fn position(system: &System, shard: &str) -> Result<Option<String>> {
    get(system, &format!("shard#{shard}")).await
}

pub async fn save_position(system: &System, shard: &str, sequence_number: &str) -> Result<()> {
    put(system, &format!("shard#{shard}"), sequence_number).await
}
