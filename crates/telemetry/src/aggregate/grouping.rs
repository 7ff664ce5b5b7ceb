//! Sorts the things of an aggregate query into groups.

use std::collections::BTreeMap;

use series::{Value, quote};
use shared::metrics::ThingReadings;
use store::{Error, Result};

/// Which things are combined into one series of buckets.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum GroupBy {
    /// All things form one group.
    None,
    /// Each thing is its own group.
    Thing,
    /// One group for each combination of these labels' values. A missing label counts as a value.
    Labels(Vec<String>),
}

/// What the things of a group have in common: nothing, the thing's name, or the value of each label.
pub(super) type GroupKey<'a> = Vec<Option<&'a str>>;

/// Stands for a group in a cursor. The labels of a hundred groups would not fit in a URL.
pub(super) type GroupId = u64;

/// The FNV-1a hash of a group's key, which is the same in every process and release.
pub(super) fn group_id(key: &[Option<&str>]) -> GroupId {
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
    for part in key {
        // Neither of these two bytes occurs in UTF-8.
        let terminator = if part.is_some() { 0xff } else { 0xfe };
        for byte in part.unwrap_or_default().bytes().chain([terminator]) {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
    hash
}

/// The things whose values are combined.
#[derive(Clone)]
pub(super) struct ThingGroup<'a> {
    pub key: GroupKey<'a>,
    pub things: Vec<&'a ThingReadings>,
}

impl GroupBy {
    /// The groups, in the order of their keys.
    pub(super) fn groups<'a>(&self, things: &'a [ThingReadings]) -> Result<Vec<ThingGroup<'a>>> {
        self.check_commas(things)?;
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for thing in things {
            groups.entry(self.key_of(thing)).or_default().push(thing);
        }
        let groups = groups.into_iter();
        Ok(Vec::from_iter(
            groups.map(|(key, things)| ThingGroup { key, things }),
        ))
    }

    /// The keys of the labels by which things are grouped.
    pub fn label_keys(&self) -> &[String] {
        match self {
            Self::Labels(keys) => keys,
            Self::None | Self::Thing => &[],
        }
    }

    /// The property by which an item of a reply names its group: `thing`, `label` or `labels`.
    pub fn property(&self, group: &[Option<&str>]) -> Option<(String, Value)> {
        let value =
            |index: usize| group[index].map_or(Value::Null, |text| Value::Text(text.into()));
        match self {
            Self::None => None,
            Self::Thing => Some(("thing".into(), value(0))),
            Self::Labels(keys) if keys.len() == 1 => Some(("label".into(), value(0))),
            Self::Labels(keys) => {
                let mut labels = BTreeMap::new();
                for (index, key) in keys.iter().enumerate() {
                    labels.insert(key.clone(), value(index));
                }
                Some(("labels".into(), Value::Map(labels)))
            }
        }
    }

    /// The key of the group that the thing belongs to.
    pub fn key_of<'a>(&self, readings: &'a ThingReadings) -> Vec<Option<&'a str>> {
        let thing = readings.thing();
        match self {
            Self::None => Vec::new(),
            Self::Thing => vec![Some(&thing.thing)],
            Self::Labels(keys) => keys
                .iter()
                .map(|key| thing.labels.get(key).map(String::as_str))
                .collect(),
        }
    }

    /// A label's key can contain a comma. If no thing has such a key, the caller meant a list, and
    /// would otherwise get one group of all things.
    fn check_commas(&self, things: &[ThingReadings]) -> Result<()> {
        let Self::Labels(keys) = self else {
            return Ok(());
        };
        for key in keys.iter().filter(|key| key.contains(',')) {
            let has_label = |thing: &ThingReadings| thing.thing().labels.contains_key(key);
            if !things.is_empty() && !things.iter().any(has_label) {
                let detail = format!(
                    "no thing has the label {}; write several labels as `label:KEY,label:KEY`",
                    quote(key)
                );
                return Err(Error::invalid("by", detail));
            }
        }
        Ok(())
    }
}
