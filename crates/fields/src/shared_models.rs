//! Builds the field models of many things, without a copy of the profiles' settings for each.

use std::collections::BTreeMap;

use crate::{FieldModel, Profile, ThingSettings};

/// Things that have the same profiles and the same settings of their own share the merged settings.
pub struct SharedModels<'a> {
    profiles: &'a [Profile],
    /// A model for each combination of profiles and own settings, by a description of it.
    merged: BTreeMap<String, FieldModel>,
    bytes: usize,
}

impl<'a> SharedModels<'a> {
    /// `profiles` are all the domain's profiles, in order of name.
    pub fn new(profiles: &'a [Profile]) -> Self {
        Self {
            profiles,
            merged: BTreeMap::new(),
            bytes: 0,
        }
    }

    /// Gives the same result as [`FieldModel::new`].
    pub fn model_of(&mut self, thing: ThingSettings<'_>) -> FieldModel {
        let coverage = self
            .profiles
            .iter()
            .map(|profile| profile.covers(thing.labels));
        let key = serde_json::json!([Vec::from_iter(coverage), thing.units, thing.fields]);
        let merged = self.merged.entry(key.to_string()).or_insert_with(|| {
            let merged = FieldModel::merge(thing, self.profiles);
            self.bytes += merged.estimated_bytes();
            merged
        });
        merged.clone().with_values_of(thing)
    }

    /// About how much memory the merged settings take.
    pub fn estimated_bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::{Correction, SettingsByField};

    #[test]
    fn things_share_the_settings_of_a_profile_but_not_their_corrections_or_attributes() {
        let profile = json!({"name": "p", "labels": {"kind": "meter"}, "units": {"power": "kW"},
            "fields": {"power": {"expression": "amps * attributes.volts"}}});
        let profiles = [from_value(profile).unwrap()];
        let mut models = SharedModels::new(&profiles);
        let calibration = json!({"field": "amps", "from": "2025-01-01T00:00:00Z", "scale": 2});
        let corrections: [Correction; 1] = [from_value(calibration).unwrap()];
        let first = ThingSettings {
            labels: &from_value(json!({"kind": "meter", "flat": "1"})).unwrap(),
            attributes: &serde_json::Map::new(),
            units: &BTreeMap::new(),
            fields: &SettingsByField::new(),
            corrections: &corrections,
        };
        let model = models.model_of(first);
        assert_eq!(model.computed_fields().count(), 0);
        assert_eq!(model.calibrations("amps").len(), 1);
        let bytes = models.estimated_bytes();

        let model = models.model_of(ThingSettings {
            labels: &from_value(json!({"kind": "meter", "flat": "2"})).unwrap(),
            attributes: &from_value(json!({"volts": 230})).unwrap(),
            corrections: &[],
            ..first
        });
        assert_eq!(model.computed_fields().count(), 1);
        assert_eq!(model.calibrations("amps"), []);
        assert_eq!(model.unit("power"), Some("kW"));
        assert_eq!(models.estimated_bytes(), bytes);

        let uncovered = models.model_of(ThingSettings {
            labels: &BTreeMap::new(),
            ..first
        });
        assert_eq!(uncovered.unit("power"), None);
    }
}
