//! The settings of one field, as a thing or a profile stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use series::{
    InputError, Number, Period,
    aggregate::{CounterKind, Interpolation},
    is_field_name, quote,
};
use utoipa::ToSchema;

use crate::computed::ComputedFields;

const MAX_FIELDS: usize = 256;
const MAX_NAME_CHARS: usize = 256;
const MAX_DECIMALS: u8 = 15;

/// Settings by the name of their field.
pub type SettingsByField = BTreeMap<String, FieldSettings>;

/// How a field is shown, computed and aggregated. Every setting is optional.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FieldSettings {
    /// The display name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How many decimals people see. The API always returns all of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(maximum = 15)]
    pub decimals: Option<u8>,
    /// Fields with a lower order are shown first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<i32>,
    /// Whether the console leaves the field out unless it is asked for. The API always returns it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden: Option<bool>,
    /// How `increase` treats a fall of the value: `resets`, `meter` or `net`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, pattern = "^(resets|meter|net)$")]
    pub counter: Option<CounterKind>,
    /// For a `meter`: the fastest real growth, in units an hour. A faster rise is a replacement.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<f64>)]
    pub max_rate: Option<serde_json::Number>,
    /// How the value moves until the next value: `linear` or `step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, pattern = "^(linear|step)$")]
    pub interpolation: Option<Interpolation>,
    /// The longest time that one value stands for, such as `1h`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, example = "1h")]
    pub hold: Option<Period>,
    /// Computes the field from the other fields of the same reading and from the thing's
    /// `attributes`. A stored value of the same name wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "volts * amps / 1000")]
    pub expression: Option<String>,
}

impl FieldSettings {
    /// Takes each setting that is not set from `fallback`.
    pub(crate) fn fill_from(&mut self, fallback: &Self) {
        let own = std::mem::take(self);
        let fallback = fallback.clone();
        *self = Self {
            name: own.name.or(fallback.name),
            decimals: own.decimals.or(fallback.decimals),
            order: own.order.or(fallback.order),
            hidden: own.hidden.or(fallback.hidden),
            counter: own.counter.or(fallback.counter),
            max_rate: own.max_rate.or(fallback.max_rate),
            interpolation: own.interpolation.or(fallback.interpolation),
            hold: own.hold.or(fallback.hold),
            expression: own.expression.or(fallback.expression),
        };
    }

    /// The setting `max_rate` as a double.
    pub fn max_rate_per_hour(&self) -> Option<f64> {
        self.max_rate.as_ref()?.as_f64()
    }

    fn check(&self, field: &str) -> Result<(), InputError> {
        let refuse = |setting: &str, detail: &str| {
            Err(InputError::for_field(
                &format!("fields.{field}.{setting}"),
                detail,
            ))
        };
        let name_length = self.name.as_ref().map_or(0, |name| name.chars().count());
        if name_length > MAX_NAME_CHARS {
            return refuse(
                "name",
                &format!("this has at most {MAX_NAME_CHARS} characters"),
            );
        }
        if self.decimals > Some(MAX_DECIMALS) {
            return refuse("decimals", &format!("this is from 0 to {MAX_DECIMALS}"));
        }
        if let Some(rate) = self.max_rate_per_hour() {
            if rate <= 0.0 {
                return refuse("max_rate", "this must be above 0");
            }
            if let Err(error) = Number::try_from_f64(rate) {
                return refuse("max_rate", &error.to_string());
            }
        }
        if self.hold.is_some_and(|hold| hold.seconds() == 0) {
            return refuse("hold", "this must be longer than zero");
        }
        Ok(())
    }
}

/// Validates the `fields` of a thing or a profile, including their expressions.
pub fn check_settings(fields: &SettingsByField) -> Result<(), InputError> {
    if fields.len() > MAX_FIELDS {
        let detail = format!("at most {MAX_FIELDS} fields can have settings");
        return Err(InputError::for_field("fields", detail));
    }
    for (field, settings) in fields {
        check_field_name("fields", field)?;
        settings.check(field)?;
    }
    ComputedFields::new(expressions(fields)).check()
}

/// Each field that has an expression, with that expression.
pub fn expressions(fields: &SettingsByField) -> impl Iterator<Item = (&String, &String)> {
    fields
        .iter()
        .filter_map(|(field, settings)| Some((field, settings.expression.as_ref()?)))
}

/// Refuses a name that no reading can have. `property` says where in the request the name is.
pub(crate) fn check_field_name(property: &str, field: &str) -> Result<(), InputError> {
    if is_field_name(field) {
        return Ok(());
    }
    let detail = format!("{} cannot be the name of a field", quote(field));
    Err(InputError::for_field(property, detail))
}
