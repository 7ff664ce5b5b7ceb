//! Field names that include a measurement and tags, such as `disk.used{mode=rw,path=/var}`.
//!
//! Stored rows have these names, so their spelling must not change.

use std::collections::BTreeMap;

use series::is_field_name;

/// The tags of a point, by key.
pub type Tags = BTreeMap<String, String>;

/// The measurement of a field whose name does not include one.
const DEFAULT_MEASUREMENT: &str = "metrics";
/// The retention policy of a write that names none.
pub const DEFAULT_POLICY: &str = "autogen";
/// The tag that holds the retention policy in a field's name, if that policy is not the first that
/// the thing was written with. It cannot clash with a user's tag, because InfluxDB reserves tag
/// keys that start with `_`.
pub const POLICY_TAG: &str = "_rp";

/// The parts of a field's name. `Display` joins them, and [`Self::of`] splits a name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SeriesName {
    pub measurement: String,
    pub field: String,
    pub tags: Tags,
}

fn escape(output: &mut String, text: &str, separators: &[char]) {
    let is_special = |c: char| c == '\\' || separators.contains(&c);
    if !text.contains(is_special) {
        return output.push_str(text);
    }
    for c in text.chars() {
        if is_special(c) {
            output.push('\\');
        }
        output.push(c);
    }
}

/// Splits `text` at the first unescaped separator. Returns the part before it, unescaped, and the
/// rest, which starts with the separator.
fn split_at_unescaped<'a>(text: &'a str, separators: &[char]) -> (String, &'a str) {
    let mut part = String::new();
    let mut chars = text.char_indices();
    while let Some((index, c)) = chars.next() {
        match c {
            '\\' => part.extend(chars.next().map(|(_, c)| c)),
            _ if separators.contains(&c) => return (part, &text[index..]),
            _ => part.push(c),
        }
    }
    (part, "")
}

/// The measurement and the tags of one point, escaped once and then put around the name of each
/// field.
pub(super) struct FieldNameTemplate {
    prefix: String,
    suffix: String,
}

impl FieldNameTemplate {
    /// `tags` must be sorted by key.
    pub fn new<'a>(measurement: &str, tags: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut prefix = String::new();
        let mut suffix = String::new();
        escape(&mut prefix, measurement, &['.', '{']);
        prefix.push('.');
        for (key, value) in tags {
            suffix.push(if suffix.is_empty() { '{' } else { ',' });
            escape(&mut suffix, key, &[',', '=', '}']);
            suffix.push('=');
            escape(&mut suffix, value, &[',', '=', '}']);
        }
        if !suffix.is_empty() {
            suffix.push('}');
        }
        Self { prefix, suffix }
    }

    pub fn name(&self, field: &str) -> String {
        let mut name = String::with_capacity(self.prefix.len() + field.len() + self.suffix.len());
        name.push_str(&self.prefix);
        escape(&mut name, field, &['{']);
        name.push_str(&self.suffix);
        if !is_field_name(&name) {
            name.insert(0, '\\');
        }
        name
    }
}

impl SeriesName {
    /// Splits any field's name. A name that line protocol could not have produced becomes a field
    /// of the measurement `metrics`.
    pub fn of(name: &str) -> Self {
        let exact = Self::parse(name).filter(|parts| parts.to_string() == name);
        exact.unwrap_or_else(|| Self {
            measurement: DEFAULT_MEASUREMENT.into(),
            field: name.into(),
            tags: Tags::new(),
        })
    }

    /// The retention policy in a field's name, if the name includes one.
    pub fn policy_of(name: &str) -> Option<String> {
        // Queries call this for every value and few names include a policy, so a cheap test comes
        // first.
        name.contains(POLICY_TAG)
            .then(|| Self::of(name).tags.remove(POLICY_TAG))
            .flatten()
    }

    fn parse(name: &str) -> Option<Self> {
        let (measurement, rest) = split_at_unescaped(name, &['.']);
        let (field, mut rest) = split_at_unescaped(rest.strip_prefix('.')?, &['{']);
        let mut tags = Tags::new();
        while let Some(pair) = rest.strip_prefix(['{', ',']) {
            let (key, after) = split_at_unescaped(pair, &['=']);
            let (value, after) = split_at_unescaped(after.strip_prefix('=')?, &[',', '}']);
            tags.insert(key, value);
            rest = after;
        }
        (!measurement.is_empty() && !field.is_empty()).then_some(Self {
            measurement,
            field,
            tags,
        })
    }
}

impl std::fmt::Display for SeriesName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let tags = self
            .tags
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        f.write_str(&FieldNameTemplate::new(&self.measurement, tags).name(&self.field))
    }
}
