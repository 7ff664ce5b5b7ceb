//! The tables, as `template.yaml` declares them too. A test fails when the two differ.

pub const DEFAULT_PREFIX: &str = "iot-";
/// The attribute that DynamoDB's TTL reads, in epoch seconds.
pub const EXPIRES: &str = "$expires";
/// On the rows of a domain with `time_index`: the domain and a shard.
pub const TIME_INDEX_SHARD: &str = "$slot";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Table {
    Users,
    Domains,
    Memberships,
    Things,
    Metrics,
    Tokens,
    Digests,
    Jobs,
    Records,
}

/// Key attributes. All are strings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeySchema {
    pub partition: &'static str,
    pub sort: Option<&'static str>,
}

impl KeySchema {
    const fn one(partition: &'static str) -> Self {
        Self {
            partition,
            sort: None,
        }
    }

    const fn two(partition: &'static str, sort: &'static str) -> Self {
        Self {
            partition,
            sort: Some(sort),
        }
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.partition).chain(self.sort)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexSpec {
    pub name: &'static str,
    pub keys: KeySchema,
    pub keys_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TableSpec {
    /// Without the prefix.
    pub name: &'static str,
    pub keys: KeySchema,
    pub index: Option<IndexSpec>,
    pub ttl: bool,
    /// A stream of new images.
    pub stream: bool,
}

impl Table {
    pub const ALL: [Self; 9] = [
        Self::Users,
        Self::Domains,
        Self::Memberships,
        Self::Things,
        Self::Metrics,
        Self::Tokens,
        Self::Digests,
        Self::Jobs,
        Self::Records,
    ];

    pub const fn spec(self) -> TableSpec {
        const fn plain(name: &'static str, keys: KeySchema) -> TableSpec {
            TableSpec {
                name,
                keys,
                index: None,
                ttl: false,
                stream: false,
            }
        }
        match self {
            Self::Users => plain("users", KeySchema::one("username")),
            Self::Domains => plain("domains", KeySchema::one("domain")),
            Self::Memberships => TableSpec {
                index: Some(IndexSpec {
                    name: "username_index",
                    keys: KeySchema::two("username", "domain"),
                    keys_only: false,
                }),
                ..plain("memberships", KeySchema::two("domain", "username"))
            },
            Self::Things => plain("things", KeySchema::two("domain", "thing")),
            Self::Metrics => TableSpec {
                index: Some(IndexSpec {
                    name: "timestamp_index",
                    keys: KeySchema::two(TIME_INDEX_SHARD, "timestamp"),
                    keys_only: false,
                }),
                ttl: true,
                stream: true,
                ..plain("metrics", KeySchema::two("domain.thing", "timestamp"))
            },
            Self::Digests => TableSpec {
                ttl: true,
                ..plain("digests", KeySchema::two("domain.thing", "digest"))
            },
            Self::Records => TableSpec {
                ttl: true,
                ..plain("records", KeySchema::two("domain", "record"))
            },
            Self::Tokens => TableSpec {
                index: Some(IndexSpec {
                    name: "owner_index",
                    keys: KeySchema::two("owner", "id"),
                    keys_only: false,
                }),
                ttl: true,
                ..plain("tokens", KeySchema::one("id"))
            },
            Self::Jobs => TableSpec {
                index: Some(IndexSpec {
                    name: "due_index",
                    keys: KeySchema::two("shard", "due"),
                    keys_only: true,
                }),
                ..plain("jobs", KeySchema::one("job"))
            },
        }
    }
}
