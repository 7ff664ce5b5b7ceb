//! The keys of a row, and the ranges of them that hold a span of time.

use store::{Key, Name, schema::Table};

/// The domain, a dot, and the thing with its own dots as `%2E`. So the last dot divides the two.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionKey(String);

impl PartitionKey {
    pub fn new(domain: &Name, thing: &Name) -> Self {
        Self(format!("{domain}.{}", thing.replace('.', "%2E")))
    }

    /// Every domain and thing that a key could stand for, had its writer not escaped the thing's dots.
    pub fn possible_splits(key: &str) -> Vec<(Name, Name)> {
        let reading = |dot: usize| {
            Some((
                key[..dot].parse().ok()?,
                key[dot + 1..].replace("%2E", ".").parse().ok()?,
            ))
        };
        key.match_indices('.')
            .filter_map(|(dot, _)| reading(dot))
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

/// The domain and thing whose key this is.
pub fn split_partition_key(key: &str) -> Option<(Name, Name)> {
    PartitionKey::possible_splits(key)
        .pop()
        .filter(|(domain, thing)| PartitionKey::new(domain, thing).0 == key)
}

/// Every domain and thing that the partition key can stand for.
pub fn possible_owners(partition: &str) -> Vec<(Name, Name)> {
    if partition.contains('%') {
        return Vec::from_iter(split_partition_key(partition));
    }
    PartitionKey::possible_splits(partition)
}

/// The things that a script would file under this thing's own partition key.
pub fn other_possible_owners(domain: &Name, thing: &Name) -> Vec<(Name, Name)> {
    let mut rivals = possible_owners(PartitionKey::new(domain, thing).as_str());
    rivals.retain(|(other, _)| other != domain);
    rivals
}
