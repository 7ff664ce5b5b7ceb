//! The partition key of a thing's rows and digests, and the things that such a key can stand for.

use store::{Key, Name, schema::Table};

/// `DOMAIN.THING`, with the dots in the thing's name escaped as `%2E`. So the last dot separates the two names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionKey(String);

impl PartitionKey {
    pub fn new(domain: &Name, thing: &Name) -> Self {
        Self(format!("{domain}.{}", thing.replace('.', "%2E")))
    }

    /// Every domain and thing that the key could stand for, if its writer did not escape the thing's dots.
    fn possible_splits(key: &str) -> Vec<(Name, Name)> {
        let split_at = |dot: usize| {
            let domain = key[..dot].parse().ok()?;
            let thing = key[dot + 1..].replace("%2E", ".").parse().ok()?;
            Some((domain, thing))
        };
        key.match_indices('.')
            .filter_map(|(dot, _)| split_at(dot))
            .collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn digest_key(&self, sort: &str) -> Key {
        Key::new(Table::Digests, &self.0, sort)
    }

    pub fn row_key(&self, sort: &str) -> Key {
        Key::new(Table::Metrics, &self.0, sort)
    }
}

/// The domain and thing for which [`PartitionKey::new`] gives this key.
pub fn split_partition_key(key: &str) -> Option<(Name, Name)> {
    PartitionKey::possible_splits(key)
        .pop()
        .filter(|(domain, thing)| PartitionKey::new(domain, thing).0 == key)
}

/// Every domain and thing that the partition key can stand for. A key with an escaped dot has at most one owner.
pub fn possible_owners(partition: &str) -> Vec<(Name, Name)> {
    if partition.contains('%') {
        return Vec::from_iter(split_partition_key(partition));
    }
    PartitionKey::possible_splits(partition)
}

/// The things in other domains whose rows a script that does not escape dots would store under this thing's key.
pub(super) fn other_possible_owners(domain: &Name, thing: &Name) -> Vec<(Name, Name)> {
    let mut owners = possible_owners(PartitionKey::new(domain, thing).as_str());
    owners.retain(|(other, _)| other != domain);
    owners
}
