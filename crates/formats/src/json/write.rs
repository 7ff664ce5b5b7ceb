//! Serializes readings and aggregate buckets as flat JSON objects.

use serde::{Serialize, Serializer, ser::SerializeMap};
use series::Value;

/// A JSON object that has the text members in `head`, such as `timestamp`, followed by `values`.
pub struct FlatObject<'a, V> {
    pub head: &'a [(&'a str, Option<&'a str>)],
    pub values: V,
}

impl<'a, V: Clone + IntoIterator<Item = (&'a String, &'a Value)>> Serialize for FlatObject<'a, V> {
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
