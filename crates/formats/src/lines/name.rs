//! A field's name that holds a measurement and tags: `disk.used{mode=rw,path=/var}`.
//!
//! Stored rows have these names, so the spelling is a stored format.

use std::collections::BTreeMap;

use series::is_field_name;

pub type Tags = BTreeMap<String, String>;

/// The measurement of every field whose name has none.
const PLAIN: &str = "metrics";
/// The retention policy of a write that names none.
pub const DEFAULT_POLICY: &str = "autogen";
/// Holds the retention policy in the names of fields that are not in their thing's first one. InfluxDB reserves tag
/// keys that start with `_`.
pub const POLICY_TAG: &str = "_rp";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SeriesName {
    pub measurement: String,
    pub field: String,
    pub tags: Tags,
}

fn escape(into: &mut String, text: &str, marks: &[char]) {
    let is_special = |c: char| c == '\\' || marks.contains(&c);
    if !text.contains(is_special) {
        return into.push_str(text);
    }
    for c in text.chars() {
        if is_special(c) {
            into.push('\\');
        }
        into.push(c);
    }
}

/// The unescaped text up to the first of `marks`, and the rest from that mark on.
fn until<'a>(text: &'a str, marks: &[char]) -> (String, &'a str) {
    let mut part = String::new();
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => part.extend(chars.next().map(|(_, c)| c)),
            _ if marks.contains(&c) => return (part, &text[at..]),
            _ => part.push(c),
        }
    }
    (part, "")
}

/// What the names of one point's fields share.
pub(super) struct Mould {
    head: String,
    tail: String,
}

impl Mould {
    /// `tags` are sorted by key.
    pub fn new<'a>(measurement: &str, tags: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut head = String::new();
        let mut tail = String::new();
        escape(&mut head, measurement, &['.', '{']);
        head.push('.');
        for (key, value) in tags {
            tail.push(if tail.is_empty() { '{' } else { ',' });
            escape(&mut tail, key, &[',', '=', '}']);
            tail.push('=');
            escape(&mut tail, value, &[',', '=', '}']);
        }
        if !tail.is_empty() {
            tail.push('}');
        }
        Self { head, tail }
    }

    pub fn name(&self, field: &str) -> String {
        let mut name = String::with_capacity(self.head.len() + field.len() + self.tail.len());
        name.push_str(&self.head);
        escape(&mut name, field, &['{']);
        name.push_str(&self.tail);
        if !is_field_name(&name) {
            name.insert(0, '\\');
        }
        name
    }
}

impl SeriesName {
    /// Of any field. A name that line protocol could not have made is a field of `metrics`.
    pub fn of(name: &str) -> Self {
        let exact = Self::parse(name).filter(|parts| parts.to_string() == name);
        exact.unwrap_or_else(|| Self { measurement: PLAIN.into(), field: name.into(), tags: Tags::new() })
    }

    /// The retention policy that a field's name holds.
    pub fn policy_of(name: &str) -> Option<String> {
        // Queries ask this for every value, and few names hold a policy.
        name.contains(POLICY_TAG).then(|| Self::of(name).tags.remove(POLICY_TAG)).flatten()
    }

    fn parse(name: &str) -> Option<Self> {
        let (measurement, rest) = until(name, &['.']);
        let (field, mut rest) = until(rest.strip_prefix('.')?, &['{']);
        let mut tags = Tags::new();
        while let Some(pair) = rest.strip_prefix(['{', ',']) {
            let (key, after) = until(pair, &['=']);
            let (value, after) = until(after.strip_prefix('=')?, &[',', '}']);
            tags.insert(key, value);
            rest = after;
        }
        (!measurement.is_empty() && !field.is_empty()).then_some(Self { measurement, field, tags })
    }
}

impl std::fmt::Display for SeriesName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tags = self.tags.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        f.write_str(&Mould::new(&self.measurement, tags).name(&self.field))
    }
}
