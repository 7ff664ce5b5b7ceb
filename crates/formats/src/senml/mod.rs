//! SenML (RFC 8428), as JSON and as CBOR.

mod cbor;
mod name;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::value::RawValue;
use series::{
    Flaw, Number, Place, Value, is_field_name, quote,
    time::{Precision, from_nanos, parse_epoch},
};

use crate::{BodyError, Entry, Parsed, entry::TimeHint, json, limits};

/// A pack is decoded whole, which takes many times its size.
const MOST_BYTES: usize = 2 << 20;
const MOST_RECORDS: usize = 100_000;
const VERSION: i128 = 10;
/// A time below this many seconds is relative to now.
const RELATIVE: i128 = (1 << 28) * 1_000_000_000;

/// A record by its JSON labels.
type Labels = BTreeMap<String, Value>;

/// One value of a pack, with its base fields applied.
#[derive(Debug, Clone, PartialEq)]
pub struct Measure {
    pub index: usize,
    pub thing: Option<String>,
    pub field: String,
    pub at: Timestamp,
    /// If not, `at` is the time of arrival.
    pub has_time: bool,
    pub unit: Option<String>,
    pub value: Value,
}

/// With `many_things` the base name is the thing, and the rest of the name is the field.
pub fn parse(
    body: &[u8],
    is_cbor: bool,
    many_things: bool,
    now: Timestamp,
) -> Result<Vec<Result<Measure, Flaw>>, BodyError> {
    if body.len() > MOST_BYTES {
        return Err(BodyError::TooLarge("a SenML pack has at most 2 MiB; send several".into()));
    }
    let records = if is_cbor { cbor::records(body)? } else { json_records(&crate::decode(body)?)? };
    let (mut base, mut version, mut measures, mut name_bytes) = (Labels::new(), None, Vec::new(), 0);
    for (index, mut record) in records.into_iter().enumerate() {
        let refuse = |label: &str, detail| Err(BodyError::Unclear(Flaw::of(label, detail).at(Place::Index(index))));
        if let Some(label) = record.keys().find(|label| label.ends_with('_')) {
            return refuse(label, "a label that ends in `_` must be understood, and this one is not");
        }
        base.extend(record.extract_if(.., |label, _| ["bn", "bt", "bu", "bv", "bs", "bver"].contains(&label.as_str())));
        match base.get("bver").unwrap_or(&Value::Number(Number::Int(VERSION))) {
            Value::Number(Number::Int(own @ ..=VERSION)) if *version.get_or_insert(*own) == *own => {}
            _ => return refuse("bver", "a pack has one version, of at most 10"),
        }
        match (Record { base: &base, own: &record }).resolve(index, many_things, now) {
            Ok(resolved) => {
                let names = resolved.iter().flat_map(|one| [Some(&one.field), one.thing.as_ref(), one.unit.as_ref()]);
                name_bytes += names.flatten().map(String::len).sum::<usize>();
                measures.extend(resolved.into_iter().map(Ok));
            }
            Err(flaw) => measures.push(Err(flaw.at(Place::Index(index)))),
        }
        if name_bytes > limits::NAME_BYTES {
            return Err(BodyError::TooLarge(
                "with their bases, the names and units take over 32 MiB; send fewer".into(),
            ));
        }
    }
    // Before anything is read about the things.
    check_readings(BTreeSet::from_iter(measures.iter().flatten().map(|one| (one.at, &one.thing))).len())?;
    Ok(measures)
}

fn check_readings(count: usize) -> Result<(), BodyError> {
    let refusal = || BodyError::TooLarge(format!("a request has at most {} readings; send several", limits::READINGS));
    (count <= limits::READINGS).then_some(()).ok_or_else(refusal)
}

fn check_count(records: usize) -> Result<(), BodyError> {
    let refusal = || BodyError::TooLarge(format!("a SenML pack has at most {MOST_RECORDS} records; send several"));
    (records <= MOST_RECORDS).then_some(()).ok_or_else(refusal)
}

fn json_records(text: &str) -> Result<Vec<Labels>, BodyError> {
    let pack: Vec<&RawValue> =
        serde_json::from_str(text).map_err(|error| BodyError::Malformed(json::syntax_flaw(text, &error)))?;
    check_count(pack.len())?;
    let record = |(index, raw)| match json::exact(raw) {
        Ok(Value::Map(labels)) => Ok(labels),
        Ok(_) => Err(BodyError::Malformed(Flaw::new("a record is an object").at(Place::Index(index)))),
        Err(flaw) => Err(BodyError::Unclear(flaw.at(Place::Index(index)))),
    };
    pack.into_iter().enumerate().map(record).collect()
}

struct Record<'a> {
    base: &'a Labels,
    own: &'a Labels,
}

impl Record<'_> {
    fn get(&self, label: &str) -> Option<&Value> {
        self.own.get(label).or_else(|| self.base.get(label)).filter(|value| **value != Value::Null)
    }

    fn text(&self, label: &str) -> Result<Option<&str>, Flaw> {
        match self.get(label) {
            None => Ok(None),
            Some(Value::Text(text)) if label.starts_with('v') || text.len() <= limits::FIELD_NAME_BYTES => {
                Ok(Some(text))
            }
            Some(_) => Err(Flaw::of(label, "this must be text, and a name or unit at most 512 bytes of it")),
        }
    }

    fn number(&self, label: &str) -> Result<Option<&Number>, Flaw> {
        match self.get(label) {
            None => Ok(None),
            Some(Value::Number(number)) => Ok(Some(number)),
            Some(_) => Err(Flaw::of(label, "this must be a finite number")),
        }
    }

    /// The base's number plus the record's own.
    fn total(&self, base: &str, own: &str) -> Result<Option<Value>, Flaw> {
        let total = match (self.number(base)?, self.number(own)?) {
            (None, None) => return Ok(None),
            (Some(only), None) | (None, Some(only)) => Ok(only.clone()),
            (Some(Number::Int(base)), Some(Number::Int(own))) => base.saturating_add(*own).to_string().parse(),
            // To 15 digits, so that 0.1 and 0.2 make 0.3.
            (Some(base), Some(own)) => format!("{:.14e}", base.to_f64() + own.to_f64()).parse(),
        };
        total.map(|total| Some(Value::Number(total))).map_err(|cause| Flaw::of(own, cause))
    }

    /// `None` if the record has no time, or the time 0, which the RFC takes as the same.
    fn time(&self, now: Timestamp) -> Result<Option<Timestamp>, Flaw> {
        let mut nanos = 0;
        for label in ["bt", "t"] {
            let part = self.number(label)?.map(|seconds| parse_epoch(&seconds.to_string(), Some(Precision::S)));
            let part = part.transpose().map_err(|error| Flaw::of(label, format!("{error}: SenML's is seconds")))?;
            nanos += part.map_or(0, Timestamp::as_nanosecond);
        }
        Ok((nanos != 0).then(|| from_nanos(if nanos < RELATIVE { now.as_nanosecond() + nanos } else { nanos })))
    }

    fn value(&self) -> Result<Option<Value>, Flaw> {
        let given: Vec<_> = ["v", "vs", "vb", "vd"].into_iter().filter(|label| self.get(label).is_some()).collect();
        match given[..] {
            [] if self.own.contains_key("n") && self.get("s").is_none() => self.total("bv", "v"),
            [] => Ok(None),
            ["v"] => self.total("bv", "v"),
            ["vb"] if matches!(self.get("vb"), Some(Value::Bool(_))) => Ok(self.get("vb").cloned()),
            ["vb"] => Err(Flaw::of("vb", "this must be true or false")),
            [label] => Ok(self.text(label)?.map(|text| Value::Text(text.to_owned()))),
            _ => Err(Flaw::new("a record has only one of `v`, `vs`, `vb` and `vd`")),
        }
    }

    fn resolve(&self, index: usize, many_things: bool, now: Timestamp) -> Result<Vec<Measure>, Flaw> {
        let (value, is_named) = (self.value()?, self.own.contains_key("n"));
        let has_sum = self.get("s").is_some() || is_named || value.is_some();
        let sum = if has_sum { self.total("bs", "s")? } else { None };
        if value.is_none() && sum.is_none() {
            return if is_named { Err(Flaw::new("the record has no value")) } else { Ok(Vec::new()) };
        }
        let (base_name, name) = (self.text("bn")?.unwrap_or_default(), self.text("n")?.unwrap_or_default());
        let whole = [base_name, name].concat();
        let is_valid = whole.starts_with(|c: char| c.is_ascii_alphanumeric())
            && whole.chars().all(|c| c.is_ascii_alphanumeric() || ":./_-".contains(c));
        if !is_valid || whole.len() > limits::FIELD_NAME_BYTES - 32 {
            let rule = "has up to 480 letters, digits or `:./_-`, and starts with a letter or digit";
            return Err(Flaw::of("n", format!("{} is no name: `bn` with `n` {rule}", quote(&whole))));
        }
        let (thing, field) = match (many_things, name::split(&whole)) {
            (false, _) => (None, whole.as_str()),
            (true, _) if !base_name.is_empty() && !name::is_only_a_scheme(base_name, &whole) => (Some(base_name), name),
            (true, Some((thing, field))) => (Some(thing), field),
            (true, None) => return Err(Flaw::of("bn", "name the thing here, or post to the thing's own path")),
        };
        let thing = thing.map(|thing| thing.trim_end_matches([':', '/', '.', '_', '-']).to_owned());
        let field = Some(field.trim_start_matches([':', '/'])).filter(|field| !field.is_empty()).unwrap_or("value");
        if !is_field_name(field) {
            return Err(Flaw::of("n", format!("{} cannot be a field's name", quote(field))));
        }
        let time = self.time(now)?;
        let at = time.unwrap_or(now);
        let has_time = time.is_some();
        let unit = self.text("u")?.or(self.text("bu")?).map(str::to_owned);
        let sum = sum.map(|sum| (format!("{field}.sum"), unit.as_ref().map(|unit| format!("{unit}·s")), sum));
        let both = value.map(|value| (field.to_owned(), unit, value)).into_iter().chain(sum);
        Ok(both
            .map(|(field, unit, value)| Measure { index, thing: thing.clone(), field, at, has_time, unit, value })
            .collect())
    }
}

/// Joins the measures of one thing and time into a reading. A field that comes again starts another.
pub fn readings(measures: Vec<Result<Measure, Flaw>>) -> Result<Parsed, BodyError> {
    let (mut parsed, mut open) = (Parsed::new(), BTreeMap::new());
    for measure in measures {
        let Ok(Measure { index, thing, field, at, has_time, value, .. }) = measure else {
            parsed.extend(measure.err().map(Err));
            continue;
        };
        match open.get(&(thing.clone(), at)).and_then(|place: &usize| parsed[*place].as_mut().ok()) {
            Some(entry) if !entry.fields.contains_key(&field) => drop(entry.fields.insert(field, value)),
            _ => {
                open.insert((thing.clone(), at), parsed.len());
                parsed.push(Ok(Entry {
                    place: Place::Index(index),
                    thing,
                    at: has_time.then_some(at),
                    time_hint: TimeHint::None,
                    fields: [(field, value)].into(),
                }));
            }
        }
    }
    check_readings(parsed.len()).map(|()| parsed)
}
