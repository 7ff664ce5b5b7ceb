//! The flags with which `query` and `export` select readings.

use store::Name;

use crate::client::{paths::Parameter, with_query};

/// Selects readings by thing, label, field and time.
#[derive(clap::Args)]
pub struct ReadingFilter {
    /// The domain
    #[arg(long, short)]
    pub domain: Name,
    /// Only these things, separated by commas [default: all]
    #[arg(long, short, value_delimiter = ',')]
    pub thing: Vec<Name>,
    /// Only things with this label; can be repeated
    #[arg(long, value_name = "KEY:VALUE")]
    label: Vec<String>,
    /// Only this field; can be repeated
    #[arg(long, value_name = "NAME")]
    pub field: Vec<String>,
    /// Only these fields, separated by commas
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub fields: Vec<String>,
    /// The start, inclusive: an instant, a date, a local time, or an offset from now such as -24h
    #[arg(long, allow_hyphen_values = true, value_name = "TIME")]
    pub from: Option<String>,
    /// The end, exclusive, in the same forms as --from
    #[arg(long, allow_hyphen_values = true, value_name = "TIME")]
    pub to: Option<String>,
    /// The time zone for local times and for buckets [default: the domain's]
    #[arg(long, allow_hyphen_values = true, value_name = "ZONE")]
    pub tz: Option<String>,
    /// Use the values as they are stored, without corrections and without computed fields
    #[arg(long)]
    raw: bool,
}

/// The API's routes for readings each come in two forms: for one thing, and for a whole domain.
type Route = fn(domain: &str, thing: Option<&str>) -> String;

impl ReadingFilter {
    /// The selected thing, if the flags name exactly one thing and no label.
    pub fn only_thing(&self) -> Option<&Name> {
        match self.thing.as_slice() {
            [thing] if self.label.is_empty() => Some(thing),
            _ => None,
        }
    }

    /// The fields that `--field` and `--fields` name.
    pub fn field_names(&self) -> impl Iterator<Item = &str> {
        self.field.iter().chain(&self.fields).map(String::as_str)
    }

    /// The path that returns the selection as NDJSON. It uses the thing's own route if only one
    /// thing is selected, and the items then do not name their thing.
    pub fn path<'a>(&self, route: Route, extra: impl IntoIterator<Item = Parameter<'a>>) -> String {
        match self.only_thing() {
            Some(thing) => self.with_filters(&route(&self.domain, Some(thing)), Vec::new(), extra),
            None => self.domain_path(route, extra),
        }
    }

    /// Like [`Self::path`], but uses the domain's route even if only one thing is selected.
    pub fn domain_path<'a>(
        &self,
        route: Route,
        extra: impl IntoIterator<Item = Parameter<'a>>,
    ) -> String {
        let things = self
            .thing
            .iter()
            .map(|thing| ("things", Some(thing.to_string())));
        self.with_filters(&route(&self.domain, None), things.collect(), extra)
    }

    /// The path that lists the things with the selected labels. With `by_name`, it lists only those
    /// that `--thing` names.
    pub fn list_path(&self, list: &str, by_name: bool) -> String {
        let mut parameters = vec![("limit", Some("1000".into()))];
        for thing in self.thing.iter().filter(|_| by_name) {
            parameters.push(("things", Some(thing.to_string())));
        }
        for label in &self.label {
            parameters.push(("label", Some(label.clone())));
        }
        with_query(list, parameters)
    }

    /// Adds the labels, fields and time range to `parameters`, and appends them all to `path`.
    fn with_filters<'a>(
        &self,
        path: &str,
        mut parameters: Vec<Parameter<'a>>,
        extra: impl IntoIterator<Item = Parameter<'a>>,
    ) -> String {
        for label in &self.label {
            parameters.push(("label", Some(label.clone())));
        }
        for field in self.field_names() {
            parameters.push(("field", Some(field.to_owned())));
        }
        parameters.push(("from", self.from.clone()));
        parameters.push(("to", self.to.clone()));
        parameters.push(("tz", self.tz.clone()));
        parameters.push(("raw", self.raw.then(|| "true".into())));
        parameters.extend(extra);
        parameters.push(("format", Some("ndjson".into())));
        with_query(path, parameters)
    }
}
