//! Decides which thing a point belongs to, and what its fields are called.

use std::collections::{BTreeMap, BTreeSet};

use influxdb_line_protocol::{FieldValue, ParsedLine};
use jiff::Timestamp;
use series::{
    Fields, InputError, InputLocation, Number, NumberError, Value, quote,
    time::{END, FIRST},
};

use super::{
    name::{DEFAULT_POLICY, FieldNameTemplate, POLICY_TAG},
    split::{Lines, with_parsed_line},
};
use crate::{BodyError, limits};

/// The tags that name a point's thing, in order of precedence.
pub(crate) const THING_TAGS: [&str; 6] =
    ["thing", "device_id", "sensor_id", "host", "device", "id"];
const SECOND: i64 = 1_000_000_000;

/// The unit of timestamps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimestampUnit {
    /// A unit of this many nanoseconds.
    Nanoseconds(i64),
    /// The unit is inferred from the size of each timestamp.
    Auto,
}

impl std::str::FromStr for TimestampUnit {
    type Err = String;

    /// Accepts the spellings of InfluxDB 1, 2 and 3.
    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self::Nanoseconds(match text {
            "auto" => return Ok(Self::Auto),
            "n" | "ns" | "nanosecond" => 1,
            "u" | "us" | "µ" | "µs" | "microsecond" => 1_000,
            "ms" | "millisecond" => 1_000_000,
            "s" | "second" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3_600 * SECOND,
            _ => {
                return Err(format!(
                    "{} is not a unit of time; write ns, us, ms or s",
                    quote(text)
                ));
            }
        }))
    }
}

impl TimestampUnit {
    fn instant(self, count: i64) -> Result<Timestamp, String> {
        let unit = match (self, count.unsigned_abs()) {
            (Self::Nanoseconds(unit), _) => unit,
            (Self::Auto, ..5_000_000_000) => SECOND,
            (Self::Auto, ..5_000_000_000_000) => 1_000_000,
            (Self::Auto, ..5_000_000_000_000_000) => 1_000,
            (Self::Auto, _) => 1,
        };
        let nanos = i128::from(count) * i128::from(unit);
        if !(FIRST.as_nanosecond()..END.as_nanosecond()).contains(&nanos) {
            return Err(format!(
                "the time {count} is out of range; check `precision`"
            ));
        }
        Ok(series::time::from_nanos(nanos))
    }
}

/// The sender of a point, as the point names it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Device {
    pub name: String,
    /// The tag that held the name, if that tag is left out of the field names. The caller must then
    /// add it to the thing as a label.
    pub tag: Option<String>,
    /// The retention policy that the point was written to.
    pub policy: String,
}

/// The settings that map points to things and to field names.
#[derive(Debug, Clone, Default)]
pub struct PointMapping {
    /// If set, every point belongs to this thing.
    pub own_thing: Option<String>,
    /// The aliases of `own_thing`. A tag `thing` with one of them is left out of the field names, as
    /// it is with the thing's name.
    pub own_aliases: Vec<String>,
    /// A tag that names the thing, and takes precedence over the usual tags.
    pub thing_tag: Option<String>,
    /// The devices whose tag cannot become a label, and therefore stays in the field names.
    pub unlabelled: BTreeSet<Device>,
    /// The retention policy that the request names.
    pub policy: Option<String>,
    /// For each device name, the first retention policy that its thing was written with. Any other
    /// policy becomes part of the field names.
    pub first_policies: BTreeMap<String, String>,
}

/// One parsed line.
#[derive(Debug, Clone, PartialEq)]
pub struct Point {
    pub line: usize,
    pub device: Device,
    pub at: Option<Timestamp>,
    pub fields: Fields,
    /// Why some of the line's values were left out of `fields`.
    pub refusal: Option<InputError>,
}

impl PointMapping {
    fn device(&self, measurement: &str, tags: &[(&str, &str)], policy: &str) -> Device {
        let policy = policy.to_owned();
        if let Some(own) = &self.own_thing {
            return Device {
                name: own.clone(),
                tag: None,
                policy,
            };
        }
        let mut keys = self.thing_tag.as_deref().into_iter().chain(THING_TAGS);
        let Some((key, name)) = keys.find_map(|wanted| tags.iter().find(|(key, _)| *key == wanted))
        else {
            return Device {
                name: measurement.to_owned(),
                tag: None,
                policy,
            };
        };
        let device = Device {
            name: (*name).to_owned(),
            tag: Some((*key).to_owned()),
            policy,
        };
        // If the tag were dropped, `a,host=a` would become the same series as plain `a`.
        if *name == measurement || self.unlabelled.contains(&device) {
            Device {
                tag: None,
                ..device
            }
        } else {
            device
        }
    }

    /// Parses one line. `policy` is the retention policy that an earlier comment in the text named.
    pub(super) fn point(
        &self,
        number: usize,
        line: &str,
        scale: TimestampUnit,
        policy: Option<&str>,
    ) -> Result<Point, InputError> {
        let policy = policy
            .or(self.policy.as_deref())
            .filter(|name| !name.is_empty())
            .unwrap_or(DEFAULT_POLICY);
        let point = match line.len() {
            ..=limits::MAX_READING_TEXT_BYTES => {
                with_parsed_line(line, |parts| self.convert(number, parts, scale, policy))
            }
            _ => Err("a line takes at most 1 MiB".into()),
        };
        point.map_err(|cause| InputError::new(cause).at(InputLocation::Line(number)))
    }

    fn convert(
        &self,
        line: usize,
        parts: ParsedLine<'_>,
        scale: TimestampUnit,
        policy: &str,
    ) -> Result<Point, String> {
        let tags = parts.series.tag_set.iter().flatten();
        let mut tags: Vec<_> = tags
            .map(|(key, value)| (key.as_str(), value.as_str()))
            .collect();
        tags.sort_unstable();
        let device = self.device(&parts.series.measurement, &tags, policy);
        if self
            .first_policies
            .get(&device.name)
            .is_some_and(|first| first != policy)
        {
            tags.push((POLICY_TAG, policy));
            tags.sort_unstable();
        }
        if let Some(pair) = tags.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("the tag {} is given twice", quote(pair[0].0)));
        }
        let names_own_thing = |key: &str, value: &str| {
            let mut own_names = self.own_thing.iter().chain(&self.own_aliases);
            key == "thing" && own_names.any(|name| name == value)
        };
        tags.retain(|&(key, value)| {
            device.tag.as_deref() != Some(key) && !names_own_thing(key, value)
        });
        let template = FieldNameTemplate::new(&parts.series.measurement, tags);
        let (fields, refused) = named_fields(&parts, &template)?;
        // InfluxDB accepts the values that are refused here, so senders do not hold them back, and
        // do not resend the rest of the line. The valid values are therefore kept.
        let causes = refused.join("; ");
        if fields.is_empty() {
            return Err(causes);
        }
        let refusal = (!refused.is_empty()).then(|| {
            InputError::new(format!("{causes}; the line's other values are valid"))
                .at(InputLocation::Line(line))
        });
        let at = parts
            .timestamp
            .map(|count| scale.instant(count))
            .transpose()?;
        Ok(Point {
            line,
            device,
            at,
            fields,
            refusal,
        })
    }
}

/// Returns the values of a line under their full names, and the reason for each value that cannot
/// be stored.
fn named_fields(
    parts: &ParsedLine<'_>,
    template: &FieldNameTemplate,
) -> Result<(Fields, Vec<String>), String> {
    let mut fields = Fields::new();
    let mut refused = Vec::new();
    let mut name_bytes = 0;
    for (key, value) in &parts.field_set {
        let name = template.name(key);
        name_bytes += name.len();
        if name_bytes > limits::MAX_READING_TEXT_BYTES {
            return Err(
                "with measurement and tags, the names of a line's fields take at most 1 MiB".into(),
            );
        }
        let max_bytes = limits::max_name_bytes(&name);
        if name.len() > max_bytes {
            refused.push(format!(
                "with measurement and tags, {} has over {max_bytes} bytes",
                quote(key)
            ));
            continue;
        }
        match to_value(value) {
            Ok(value) => {
                fields.insert(name, value);
            }
            Err(cause) => refused.push(format!("{}: {cause}", quote(key))),
        }
    }
    Ok((fields, refused))
}

fn to_value(value: &FieldValue<'_>) -> Result<Value, NumberError> {
    Ok(match value {
        FieldValue::I64(int) => Value::Number(Number::Int((*int).into())),
        FieldValue::U64(int) => (*int).into(),
        FieldValue::F64(float) => Value::Number(Number::try_from_f64(*float)?),
        FieldValue::String(text) => Value::Text(text.to_string()),
        FieldValue::Boolean(flag) => Value::Bool(*flag),
    })
}

/// Parses a request body into one result for each point. Bytes that are not UTF-8 make only their
/// own line fail.
pub fn parse(
    body: &[u8],
    naming: &PointMapping,
    scale: TimestampUnit,
) -> Result<Vec<Result<Point, InputError>>, BodyError> {
    let text = String::from_utf8_lossy(body);
    let has_invalid_utf8 = matches!(text, std::borrow::Cow::Owned(_));
    let mut points = Vec::new();
    let mut name_bytes = 0;
    let too_large = || {
        BodyError::TooLarge(format!(
            "a request has at most {} lines and 32 MiB of field names; send smaller batches",
            limits::MAX_READINGS
        ))
    };
    let mut splitter = Lines::new(text.trim_start_matches('\u{feff}'), 1);
    let with_policy = || {
        splitter
            .next()
            .map(|numbered_line| (numbered_line, splitter.policy))
    };
    let lines = Vec::from_iter(std::iter::from_fn(with_policy).take(limits::MAX_READINGS + 1));
    if lines.len() > limits::MAX_READINGS {
        return Err(too_large());
    }
    for ((number, line), policy) in lines {
        let point = if has_invalid_utf8 && line.contains(char::REPLACEMENT_CHARACTER) {
            Err(InputError::new("the line is not valid UTF-8").at(InputLocation::Line(number)))
        } else {
            naming.point(number, line, scale, policy)
        };
        name_bytes += point
            .as_ref()
            .map_or(0, |point| point.fields.keys().map(String::len).sum());
        if name_bytes > limits::MAX_TOTAL_NAME_BYTES {
            return Err(too_large());
        }
        points.push(point);
    }
    Ok(points)
}
