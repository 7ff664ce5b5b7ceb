//! The settings that apply to one thing, after its profiles are merged in.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;

use crate::{
    Calibration, Correction, FieldSettings, Profile, Replacement, SettingsByField,
    computed::ComputedFields, settings::expressions,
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
    units: Arc<BTreeMap<String, String>>,
    settings: Arc<SettingsByField>,
    /// Each field's calibrations, oldest first.
    pub(crate) calibrations: BTreeMap<String, Vec<Calibration>>,
    /// Each field's meter replacements, oldest first.
    replacements: BTreeMap<String, Vec<Replacement>>,
    pub(crate) computed: Arc<ComputedFields>,
    /// The thing's attributes that its expressions use.
    pub(crate) attributes: BTreeMap<String, f64>,
    /// The computed fields that use an attribute for which the thing has no number, each with the
    /// name of such an attribute.
    missing_attributes: BTreeMap<String, String>,
}

impl FieldModel {
    /// `profiles` are all the domain's profiles, in order of name.
    pub fn new(thing: ThingSettings<'_>, profiles: &[Profile]) -> Self {
        Self::merge(thing, profiles).with_values_of(thing)
    }

    /// The part of the model that depends only on the thing's units, its settings and its profiles.
    pub(crate) fn merge(thing: ThingSettings<'_>, profiles: &[Profile]) -> Self {
        let mut units = thing.units.clone();
        let mut settings = thing.fields.clone();
        for profile in profiles
            .iter()
            .filter(|profile| profile.covers(thing.labels))
        {
            for (field, unit) in &profile.units {
                units.entry(field.clone()).or_insert_with(|| unit.clone());
            }
            for (field, fallback) in &profile.fields {
                settings
                    .entry(field.clone())
                    .or_default()
                    .fill_from(fallback);
            }
        }
        Self {
            computed: Arc::new(ComputedFields::new(expressions(&settings))),
            units: Arc::new(units),
            settings: Arc::new(settings),
            ..Self::default()
        }
    }

    /// Adds the thing's corrections, and the attributes that its expressions use.
    pub(crate) fn with_values_of(mut self, thing: ThingSettings<'_>) -> Self {
        self.add_corrections(thing.corrections);
        for (field, expression) in &self.computed.in_order {
            for name in expression.attributes() {
                if let Some(number) = thing.attributes.get(name).and_then(attribute_number) {
                    self.attributes.insert(name.clone(), number);
                } else {
                    self.missing_attributes.insert(field.clone(), name.clone());
                }
            }
        }
        // An expression that lacks an attribute never has a value, so no query need search for one.
        if !self.missing_attributes.is_empty() {
            let in_order = &mut Arc::make_mut(&mut self.computed).in_order;
            in_order.retain(|(field, _)| !self.missing_attributes.contains_key(field));
        }
        self
    }

    /// About how much memory the result of [`Self::merge`] takes.
    pub(crate) fn estimated_bytes(&self) -> usize {
        const BYTES_PER_ENTRY: usize = 256;
        const BYTES_PER_STEP: usize = 64;
        let text = serde_json::json!([*self.units, *self.settings]).to_string();
        let expressions = self.computed.in_order.iter();
        let steps: usize = expressions
            .map(|(_, expression)| expression.step_count())
            .sum();
        text.len()
            + (self.units.len() + self.settings.len()) * BYTES_PER_ENTRY
            + steps * BYTES_PER_STEP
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

    /// Each field whose expression is in a cycle or beyond the limits, with the reason.
    pub fn unusable_expressions(&self) -> impl Iterator<Item = (&String, &String)> {
        self.computed.unusable.iter()
    }

    /// Each field that is not computed because the thing has no number for an attribute, with the
    /// name of that attribute.
    pub fn missing_attributes(&self) -> impl Iterator<Item = (&String, &String)> {
        self.missing_attributes.iter()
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
