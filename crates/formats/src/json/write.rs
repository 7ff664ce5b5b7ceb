//! Readings and buckets as flat JSON objects.

use serde::{Serialize, Serializer, ser::SerializeMap};
use series::Value;

/// Leading text members such as `timestamp`, then the values.
pub struct Flat<'a, V> {
    pub head: &'a [(&'a str, Option<&'a str>)],
    pub values: V,
}

impl<'a, V: Clone + IntoIterator<Item = (&'a String, &'a Value)>> Serialize for Flat<'a, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (name, text) in self.head {
            object.serialize_entry(name, text)?;
        }
        for (name, value) in self.values.clone() {
            object.serialize_entry(name, value)?;
        }
        object.end()
    }
}
