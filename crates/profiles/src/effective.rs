//! A thing's effective field settings, as the API returns them.

use std::collections::BTreeMap;

use fields::{FieldSettings, Profile};
use serde::Serialize;
use series::quote;
use shared::{
    access::{Access, CanRead},
    metrics::ProfileSource,
    models::Thing,
};
use store::{Name, Result};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{RefOr, Schema},
};

/// The units and field settings that apply to a thing: its own, and then those of its profiles.
#[derive(Serialize, ToSchema)]
pub struct ThingFields {
    pub thing: Name,
    /// The thing's display name.
    #[schema(required)]
    pub name: Option<String>,
    /// Each field that has a unit or a setting, by the field's name.
    pub fields: BTreeMap<String, EffectiveField>,
    /// Says why a field that has an `expression` is not computed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A field's unit and settings. Only what is set appears.
#[derive(Default, Serialize)]
pub struct EffectiveField {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(flatten)]
    pub settings: FieldSettings,
}

/// A derived schema would refuse `unit`, because the schema of [`FieldSettings`] allows no further
/// properties.
impl PartialSchema for EffectiveField {
    fn schema() -> RefOr<Schema> {
        let mut schema = FieldSettings::schema();
        if let RefOr::T(Schema::Object(object)) = &mut schema {
            object.description =
                Some("A field's unit and settings. Only what is set appears.".into());
            object.properties.insert("unit".into(), String::schema());
        }
        schema
    }
}

impl ToSchema for EffectiveField {}

impl ThingFields {
    /// `profiles` are all the domain's profiles, in order of name.
    pub fn new(thing: &Thing, profiles: &[Profile]) -> Self {
        let model = thing.field_model(profiles);
        let mut fields = BTreeMap::<String, EffectiveField>::new();
        for (field, unit) in model.units() {
            fields.entry(field.clone()).or_default().unit = Some(unit.clone());
        }
        for (field, settings) in model.all_settings() {
            fields.entry(field.clone()).or_default().settings = settings.clone();
        }
        let mut warnings: Vec<String> = model
            .unusable_expressions()
            .map(|(field, reason)| format!("{} is not computed: {reason}", quote(field)))
            .collect();
        for (field, attribute) in model.missing_attributes() {
            warnings.push(format!(
                "{} is not computed: the thing's attribute {} is missing or is not a number",
                quote(field),
                quote(attribute)
            ));
        }
        Self {
            thing: thing.thing.clone(),
            name: thing.name.clone(),
            fields,
            warnings,
        }
    }
}

/// The domain's profiles in order of name. The domain's item is read again, so the result includes
/// a change that another process has just made.
pub async fn load_current<N: CanRead>(access: &Access<N>) -> Result<Vec<Profile>> {
    let domain = access.current_domain().await?;
    ProfileSource::new(access.records(), &domain).load().await
}
