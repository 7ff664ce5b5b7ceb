//! Which readings a command is about.

use store::Name;

use crate::client::with_query;

#[derive(clap::Args)]
pub struct ReadingFilter {
    /// The domain
    #[arg(long, short)]
    pub domain: Name,
    /// Only this thing, or these, with commas between them [default: all]
    #[arg(long, short, value_delimiter = ',', alias = "things")]
    pub thing: Vec<Name>,
    /// Only things with this label; can be repeated
    #[arg(long, value_name = "KEY:VALUE")]
    label: Vec<String>,
    /// Only this field; can be repeated
    #[arg(long, value_name = "NAME")]
    pub field: Vec<String>,
    /// Only these fields, with commas between them
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub fields: Vec<String>,
    /// Inclusive: an instant, a date, a local time, or an offset from now such as -24h
    #[arg(long, allow_hyphen_values = true, value_name = "TIME")]
    pub from: Option<String>,
    /// Exclusive, written as --from is
    #[arg(long, allow_hyphen_values = true, value_name = "TIME")]
    pub to: Option<String>,
    /// The zone of local times and of buckets [default: the domain's]
    #[arg(long, allow_hyphen_values = true, value_name = "ZONE")]
    tz: Option<String>,
}

impl ReadingFilter {
    pub fn only_thing(&self) -> Option<&Name> {
        if let ([thing], []) = (&self.thing[..], &self.label[..]) {
            Some(thing)
        } else {
            None
        }
    }

    /// The path of one thing's or many things' `metrics`, followed by `rest`, with `more` parameters.
    pub fn path<'a>(
        &self,
        rest: &str,
        across: bool,
        more: impl IntoIterator<Item = (&'a str, Option<String>)>,
    ) -> String {
        let domain = &self.domain;
        let only = self.only_thing().filter(|_| !across);
        let thing = only.map_or_else(String::new, |thing| format!("/things/{thing}"));
        let things = self
            .thing
            .iter()
            .filter(|_| only.is_none())
            .map(|thing| ("things", Some(thing.to_string())));
        let labels = self
            .label
            .iter()
            .map(|label| ("label", Some(label.clone())));
        let fields = self
            .field
            .iter()
            .chain(&self.fields)
            .map(|field| ("field", Some(field.clone())));
        let range = [
            ("from", self.from.clone()),
            ("to", self.to.clone()),
            ("tz", self.tz.clone()),
        ];
        let pairs = things.chain(labels).chain(fields).chain(range).chain(more);
        with_query(
            &format!("/v1/domains/{domain}{thing}/metrics{rest}"),
            pairs.chain([("format", Some("ndjson".into()))]),
        )
    }
}
