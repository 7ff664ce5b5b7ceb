//! The tables, as `template.yaml` declares them too. A test fails when the two differ.

pub const DEFAULT_PREFIX: &str = "iot-";
/// The attribute that DynamoDB's TTL reads, in epoch seconds.
pub const EXPIRES: &str = "$expires";
/// On the rows of a domain with `time_index`: the domain and a shard.
pub const SLOT: &str = "$slot";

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
pub struct Keys {
    pub partition: &'static str,
    pub sort: Option<&'static str>,
}

impl Keys {
    const fn one(partition: &'static str) -> Self {
        Self { partition, sort: None }
    }

    const fn two(partition: &'static str, sort: &'static str) -> Self {
        Self { partition, sort: Some(sort) }
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.partition).chain(self.sort)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Index {
    pub name: &'static str,
    pub keys: Keys,
    pub keys_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spec {
    /// Without the prefix.
    pub name: &'static str,
    pub keys: Keys,
    pub index: Option<Index>,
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

    pub const fn spec(self) -> Spec {
        const fn plain(name: &'static str, keys: Keys) -> Spec {
            Spec { name, keys, index: None, ttl: false, stream: false }
        }
        match self {
            Self::Users => plain("users", Keys::one("username")),
            Self::Domains => plain("domains", Keys::one("domain")),
            Self::Memberships => Spec {
                index: Some(Index { name: "username_index", keys: Keys::two("username", "domain"), keys_only: false }),
                ..plain("memberships", Keys::two("domain", "username"))
            },
            Self::Things => plain("things", Keys::two("domain", "thing")),
            Self::Metrics => Spec {
                index: Some(Index { name: "timestamp_index", keys: Keys::two(SLOT, "timestamp"), keys_only: false }),
                ttl: true,
                stream: true,
                ..plain("metrics", Keys::two("domain.thing", "timestamp"))
            },
            Self::Digests => Spec { ttl: true, ..plain("digests", Keys::two("domain.thing", "digest")) },
            Self::Records => Spec { ttl: true, ..plain("records", Keys::two("domain", "record")) },
            Self::Tokens => Spec {
                index: Some(Index { name: "owner_index", keys: Keys::two("owner", "id"), keys_only: false }),
                ttl: true,
                ..plain("tokens", Keys::one("id"))
            },
            Self::Jobs => Spec {
                index: Some(Index { name: "due_index", keys: Keys::two("shard", "due"), keys_only: true }),
                ..plain("jobs", Keys::one("job"))
            },
        }
    }
}
