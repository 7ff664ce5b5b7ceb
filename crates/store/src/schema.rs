//! The tables, their keys and their indexes. `template.yaml` declares them too, and a test fails if
//! the two differ.

/// The prefix of the tables' names, unless another is configured.
pub const DEFAULT_PREFIX: &str = "iot-";
/// The attribute that DynamoDB's TTL reads, in epoch seconds.
pub const EXPIRES: &str = "$expires";
/// The partition key of the time index, made of the domain and a shard number. Only the readings of
/// a domain with `time_index` have it.
pub const TIME_INDEX_SHARD: &str = "$slot";

/// One of Thingstead's DynamoDB tables.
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

/// The names of the key attributes of a table or an index. All key attributes are strings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeySchema {
    pub partition: &'static str,
    pub sort: Option<&'static str>,
}

impl KeySchema {
    const fn simple(partition: &'static str) -> Self {
        Self {
            partition,
            sort: None,
        }
    }

    const fn composite(partition: &'static str, sort: &'static str) -> Self {
        Self {
            partition,
            sort: Some(sort),
        }
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.partition).chain(self.sort)
    }
}

/// A global secondary index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct IndexSpec {
    pub name: &'static str,
    pub keys: KeySchema,
    /// Whether the index projects only the keys, instead of all attributes.
    pub keys_only: bool,
}

/// The definition of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TableSpec {
    /// The table's name without the prefix.
    pub name: &'static str,
    pub keys: KeySchema,
    pub index: Option<IndexSpec>,
    /// Whether DynamoDB deletes items after the time in [`EXPIRES`].
    pub ttl: bool,
    /// Whether the table has a stream of new item images.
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
            Self::Users => plain("users", KeySchema::simple("username")),
            Self::Domains => plain("domains", KeySchema::simple("domain")),
            Self::Memberships => TableSpec {
                index: Some(IndexSpec {
                    name: "username_index",
                    keys: KeySchema::composite("username", "domain"),
                    keys_only: false,
                }),
                ..plain("memberships", KeySchema::composite("domain", "username"))
            },
            Self::Things => plain("things", KeySchema::composite("domain", "thing")),
            Self::Metrics => TableSpec {
                index: Some(IndexSpec {
                    name: "timestamp_index",
                    keys: KeySchema::composite(TIME_INDEX_SHARD, "timestamp"),
                    keys_only: false,
                }),
                ttl: true,
                stream: true,
                ..plain("metrics", KeySchema::composite("domain.thing", "timestamp"))
            },
            Self::Digests => TableSpec {
                ttl: true,
                ..plain("digests", KeySchema::composite("domain.thing", "digest"))
            },
            Self::Records => TableSpec {
                ttl: true,
                ..plain("records", KeySchema::composite("domain", "record"))
            },
            Self::Tokens => TableSpec {
                index: Some(IndexSpec {
                    name: "owner_index",
                    keys: KeySchema::composite("owner", "id"),
                    keys_only: false,
                }),
                ttl: true,
                ..plain("tokens", KeySchema::simple("id"))
            },
            Self::Jobs => TableSpec {
                index: Some(IndexSpec {
                    name: "due_index",
                    keys: KeySchema::composite("shard", "due"),
                    keys_only: true,
                }),
                ..plain("jobs", KeySchema::simple("job"))
            },
        }
    }
}
