//! A widget's query: its things, its fields and their aggregation.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use series::{Range, Zone, aggregate::Function, is_field_name, quote};
use shared::models::Label;
use store::{Error, Name, Result};
use telemetry::{
    AggregateParams, AggregateQuery, GroupBy, GroupParams, IntervalParams, ThingFilter,
};
use utoipa::ToSchema;

const MAX_THINGS: usize = 1_000;
const MAX_LABELS: usize = 64;
const MAX_FIELDS: usize = 100;
/// The `by` that pools all things, where a default or an inherited `by` would group them.
const UNGROUPED: &str = "none";

/// Selects things and fields, and says how to aggregate them. The properties mean the same as the
/// parameters of the aggregate route.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WidgetQuery {
    /// Only these things.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub things: Vec<Name>,
    /// Only things with all these labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Leaves out these things, such as a main meter. Things that are added later still count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<Name>,
    /// Only these fields.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// The functions, separated by commas. Without any, `value`, `table` and `status` show the
    /// latest values, and charts show means.
    #[serde(rename = "fn", skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The size of a bucket, such as `1d`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every: Option<String>,
    /// Groups by `thing`, or by labels as in `label:flat`. With `none`, all things form one group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Moves the edges of the buckets by local clock time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<String>,
    /// Only these weekly windows count, such as `mon-fri,08:00-15:00`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub during: Vec<String>,
    /// Only this many groups, highest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub top: Option<i64>,
    /// Only this many groups, lowest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottom: Option<i64>,
    /// The value that `time_above` and `time_below` compare with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// What an empty bucket shows: `none`, `null` or `previous`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fill: Option<String>,
    /// How a value moves until the next value: `linear` or `step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interpolation: Option<String>,
    /// The longest time that one value stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<String>,
    /// What a fall means for `increase`: `resets`, `meter` or `net`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counter: Option<String>,
    /// A meter's fastest real growth, in units an hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_rate: Option<f64>,
    /// Whether the dashboard's variables leave this query as it is, as suits a main meter.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_variables: bool,
}

impl WidgetQuery {
    /// Checks each property, and how the properties combine. An error names the bare property.
    pub fn check(&self) -> Result<()> {
        for (property, count, limit) in [
            ("things", self.things.len(), MAX_THINGS),
            ("except", self.except.len(), MAX_THINGS),
            ("labels", self.labels.len(), MAX_LABELS),
            ("fields", self.fields.len(), MAX_FIELDS),
        ] {
            if count > limit {
                return Err(Error::invalid(property, format!("name at most {limit}")));
            }
        }
        if let Some(field) = self.fields.iter().find(|field| !is_field_name(field)) {
            let detail = format!("{} cannot be the name of a field", quote(field));
            return Err(Error::invalid("fields", detail));
        }
        self.thing_filter()?;
        self.to_aggregate(Range::ALL, Zone::UTC).map(drop)
    }

    /// This named query, with what it does not set taken from the widget's query.
    #[must_use]
    pub fn inheriting(&self, widget: &Self) -> Self {
        let own = self.clone();
        let mut inherited = widget.clone();
        inherited.labels.extend(own.labels);
        Self {
            things: own_or_inherited(own.things, inherited.things),
            labels: inherited.labels,
            except: own_or_inherited(own.except, inherited.except),
            fields: own_or_inherited(own.fields, inherited.fields),
            function: own.function.or(inherited.function),
            every: own.every.or(inherited.every),
            by: own.by.or(inherited.by).filter(|by| by != UNGROUPED),
            offset: own.offset.or(inherited.offset),
            during: own_or_inherited(own.during, inherited.during),
            top: own.top.or(inherited.top),
            bottom: own.bottom.or(inherited.bottom),
            threshold: own.threshold.or(inherited.threshold),
            fill: own.fill.or(inherited.fill),
            interpolation: own.interpolation.or(inherited.interpolation),
            hold: own.hold.or(inherited.hold),
            counter: own.counter.or(inherited.counter),
            max_rate: own.max_rate.or(inherited.max_rate),
            ignore_variables: own.ignore_variables || inherited.ignore_variables,
        }
    }

    /// The functions, without repeats. There are none without `fn`.
    pub fn functions(&self) -> Result<Vec<Function>> {
        if self.function.is_none() {
            return Ok(Vec::new());
        }
        self.aggregate_params()?.functions().map_err(as_invalid)
    }

    pub fn group_by(&self) -> Result<GroupBy> {
        self.group_params().group_by().map_err(as_invalid)
    }

    /// Selects the query's things, before `except` and the variables narrow them.
    pub fn thing_filter(&self) -> Result<ThingFilter> {
        let mut labels = Vec::<Label>::new();
        for (key, value) in &self.labels {
            if key.contains(':') {
                let detail = format!("a label's key has no `:`, but {} has", quote(key));
                return Err(Error::invalid("labels", detail));
            }
            labels.push(parse("labels", &format!("{key}:{value}"))?);
        }
        Ok(ThingFilter {
            names: self.things.iter().cloned().collect(),
            labels,
        })
    }

    /// The query that the aggregate route would make from the same parameters.
    pub fn to_aggregate(&self, range: Range, zone: Zone) -> Result<AggregateQuery> {
        let intervals = IntervalParams {
            interpolation: parse_if_set("interpolation", &self.interpolation)?,
            hold: parse_if_set("hold", &self.hold)?,
            counter: parse_if_set("counter", &self.counter)?,
            max_rate: self.max_rate,
        };
        let first_field = self.fields.first().map(String::as_str);
        let params = self.aggregate_params()?;
        if params.every.is_some_and(|every| every.count() == 0) {
            return Err(Error::invalid("every", "this must be longer than zero"));
        }
        let query = params.to_query(&intervals, &self.group_params(), first_field, range, zone);
        Ok(AggregateQuery {
            fields: self.fields.iter().cloned().collect(),
            ..query.map_err(as_invalid)?
        })
    }

    fn aggregate_params(&self) -> Result<AggregateParams> {
        let windows = self.during.iter().map(|window| parse("during", window));
        Ok(AggregateParams {
            every: parse_if_set("every", &self.every)?,
            offset: parse_if_set("offset", &self.offset)?,
            during: windows.collect::<Result<_>>()?,
            points: None,
            functions: self.function.clone(),
            threshold: self.threshold,
            fill: parse_if_set("fill", &self.fill)?.unwrap_or_default(),
        })
    }

    fn group_params(&self) -> GroupParams {
        GroupParams {
            by: self.by.clone().filter(|by| by != UNGROUPED),
            top: self.top,
            bottom: self.bottom,
        }
    }
}

fn own_or_inherited<T>(own: Vec<T>, inherited: Vec<T>) -> Vec<T> {
    if own.is_empty() { inherited } else { own }
}

/// Parses a property as the query parameter of the same name is parsed.
fn parse<T: DeserializeOwned>(property: &str, text: &str) -> Result<T> {
    serde_json::from_value(text.into()).map_err(|why| Error::invalid(property, why))
}

fn parse_if_set<T: DeserializeOwned>(property: &str, text: &Option<String>) -> Result<Option<T>> {
    text.as_deref()
        .map(|text| parse(property, text))
        .transpose()
}

/// A parameter that does not parse makes a URL malformed, but a definition only invalid.
fn as_invalid(error: Error) -> Error {
    match error {
        Error::Malformed(cause) => Error::Invalid(vec![cause]),
        other => other,
    }
}
