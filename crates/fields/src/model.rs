//! The settings that apply to one thing, after its profiles are merged in.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use series::InputError;

use crate::{
    Calibration, Correction, FieldSettings, Profile, Replacement, SettingsByField,
    computed::ComputedFields,
};

/// The properties of a thing that decide what its fields mean.
#[derive(Clone, Copy)]
pub struct ThingSettings<'a> {
    pub labels: &'a BTreeMap<String, String>,
    pub attributes: &'a serde_json::Map<String, serde_json::Value>,
    pub units: &'a BTreeMap<String, String>,
    pub fields: &'a SettingsByField,
    pub corrections: &'a [Correction],
}

/// One thing's effective units, field settings and corrections.
#[derive(Debug, Clone, Default)]
pub struct FieldModel {
    units: BTreeMap<String, String>,
    settings: SettingsByField,
    /// Each field's calibrations, oldest first.
    pub(crate) calibrations: BTreeMap<String, Vec<Calibration>>,
    /// Each field's meter replacements, oldest first.
    replacements: BTreeMap<String, Vec<Replacement>>,
    pub(crate) computed: ComputedFields,
    /// The thing's numeric attributes, if it has computed fields.
    pub(crate) attributes: BTreeMap<String, f64>,
}

impl FieldModel {
    /// `profiles` are all the domain's profiles, in order of name.
    pub fn new(thing: ThingSettings<'_>, profiles: &[Profile]) -> Self {
        let mut model = Self {
            units: thing.units.clone(),
            settings: thing.fields.clone(),
            ..Self::default()
        };
        for profile in profiles {
            if profile.covers(thing.labels) {
                model.fill_from(profile);
            }
        }
        model.add_corrections(thing.corrections);
        model.computed = ComputedFields::new(&model.settings);
        if !model.computed.in_order.is_empty() {
            let attributes = thing.attributes.iter();
            model.attributes = attributes
                .filter_map(|(name, value)| Some((name.clone(), attribute_number(value)?)))
                .collect();
        }
        // An expression that lacks an attribute never has a value, so no query need search for one.
        model.computed.in_order.retain(|(_, expression)| {
            let mut names = expression.attributes();
            names.all(|name| model.attributes.contains_key(name))
        });
        model
    }

    fn fill_from(&mut self, profile: &Profile) {
        for (field, unit) in &profile.units {
            self.units
                .entry(field.clone())
                .or_insert_with(|| unit.clone());
        }
        for (field, settings) in &profile.fields {
            let own = self.settings.entry(field.clone()).or_default();
            own.fill_from(settings);
        }
    }

    fn add_corrections(&mut self, corrections: &[Correction]) {
        let mut oldest_first = Vec::from_iter(corrections);
        oldest_first.sort_by_key(|correction| correction.from.or(correction.at));
        for correction in oldest_first {
            let field = correction.field.clone();
            if let Some(calibration) = correction.as_calibration() {
                self.calibrations
                    .entry(field)
                    .or_default()
                    .push(calibration);
            } else if let Some(replacement) = correction.as_replacement() {
                self.replacements
                    .entry(field)
                    .or_default()
                    .push(replacement);
            }
        }
    }

    /// The same units and settings, without corrections and computed fields.
    #[must_use]
    pub fn without_corrections(&self) -> Self {
        Self {
            units: self.units.clone(),
            settings: self.settings.clone(),
            ..Self::default()
        }
    }

    /// Fails if the thing's and the profiles' expressions do not fit together, because they form a
    /// cycle or are too many. The fields in question then have no computed value.
    pub fn check(&self) -> Result<(), InputError> {
        self.computed.check()
    }

    /// Why each of the fields that have an expression but no computed value has none.
    pub fn unusable_expressions(&self) -> impl Iterator<Item = (&String, &String)> {
        self.computed.unusable.iter()
    }

    pub fn unit(&self, field: &str) -> Option<&str> {
        self.units.get(field).map(String::as_str)
    }

    pub fn units(&self) -> &BTreeMap<String, String> {
        &self.units
    }

    pub fn settings(&self, field: &str) -> Option<&FieldSettings> {
        self.settings.get(field)
    }

    pub fn all_settings(&self) -> &SettingsByField {
        &self.settings
    }

    /// The field's calibrations, oldest first.
    pub fn calibrations(&self, field: &str) -> &[Calibration] {
        self.calibrations.get(field).map_or(&[], Vec::as_slice)
    }

    /// The field's meter replacements, oldest first.
    pub fn replacements(&self, field: &str) -> &[Replacement] {
        self.replacements.get(field).map_or(&[], Vec::as_slice)
    }

    /// The times, oldest first, at which a direct or indirect input of a computed field has a
    /// correction. The computed value can jump at these times.
    pub fn input_corrections(&self, field: &str) -> Vec<Timestamp> {
        let mut times = Vec::new();
        for input in self.computed.inputs_of(|name| name == field) {
            times.extend(self.calibrations(input).iter().map(|entry| entry.from));
            times.extend(self.replacements(input).iter().map(|entry| entry.at));
        }
        times.sort();
        times.dedup();
        times
    }

    /// Whether a reading can have a value for `field`, given which fields it has stored.
    pub fn can_have(&self, field: &str, is_stored: &dyn Fn(&str) -> bool) -> bool {
        let mut computable = BTreeSet::new();
        for (computed, inputs) in self.computed_fields() {
            let is_present =
                |input: &String| is_stored(input) || computable.contains(input.as_str());
            if inputs.iter().all(is_present) {
                computable.insert(computed.as_str());
            }
        }
        is_stored(field) || computable.contains(field)
    }

    /// Each computed field with its direct inputs. A field comes after its computed inputs.
    pub fn computed_fields(&self) -> impl Iterator<Item = (&String, &[String])> {
        let computed = self.computed.in_order.iter();
        computed.map(|(field, expression)| (field, expression.inputs()))
    }
}

/// An attribute counts as a number by the same rule as a field's value, because a file of things
/// can leave a number as text.
fn attribute_number(attribute: &serde_json::Value) -> Option<f64> {
    match attribute {
        serde_json::Value::Number(number) => number.as_f64(),
        serde_json::Value::Bool(flag) => Some(u8::from(*flag).into()),
        serde_json::Value::String(text) => {
            Some(series::Value::Text(text.clone()).numeric()?.to_f64())
        }
        _ => None,
    }
}
