//! What the field settings of a widget's things say: which fields are shown, in which order, and with
//! which names and units.

use std::collections::{BTreeMap, BTreeSet};

use dashboards::Widget;
use fields::{FieldModel, FieldSettings};
use series::{aggregate::Function, quote};
use shared::metrics::ThingReadings;
use store::Result;
use telemetry::{FieldFilter, GroupBy, abbreviated_list};

use crate::reply::{DataColumn, WidgetData};

/// The units that become a usual unit of energy or charge when `h` is added.
const POWER_UNITS: [&str; 4] = ["W", "A", "VA", "var"];

/// Things with their effective field settings.
pub(crate) struct Catalog<'a> {
    pub things: Vec<(&'a ThingReadings, &'a FieldModel)>,
}

impl<'a> Catalog<'a> {
    /// Makes no call, because selected things have their settings loaded.
    pub async fn of(selected: &'a [ThingReadings]) -> Result<Self> {
        let mut things = Vec::new();
        for readings in selected {
            things.push((readings, readings.field_model().await?));
        }
        Ok(Self { things })
    }

    /// Selects the named fields. Without names, it selects those that none of the things hides.
    pub fn field_filter(&self, named: &[String]) -> FieldFilter {
        let mut hidden = BTreeSet::new();
        for (_, model) in &self.things {
            let settings = model.all_settings().iter();
            let own = settings.filter(|(_, settings)| settings.hidden == Some(true));
            hidden.extend(own.map(|(field, _)| field.clone()));
        }
        if named.is_empty() && !hidden.is_empty() {
            return FieldFilter::matching(move |field| !hidden.contains(field));
        }
        named.iter().cloned().collect()
    }

    /// The fields of the columns: the named ones in their order, or else the `found` ones by their
    /// settings' `order`.
    pub fn shown_fields(&self, named: &[String], found: BTreeSet<&str>) -> Vec<String> {
        if !named.is_empty() {
            let mut seen = BTreeSet::new();
            return Vec::from_iter(named.iter().filter(|field| seen.insert(*field)).cloned());
        }
        let mut fields = Vec::from_iter(found.into_iter().map(str::to_owned));
        fields.sort_by_cached_key(|field| {
            let order = self.setting(field, |settings| settings.order);
            (order.is_none(), order, self.units(field).is_empty())
        });
        fields
    }

    /// A field's setting on the first thing that has it.
    pub fn setting<T>(&self, field: &str, get: impl Fn(&FieldSettings) -> Option<T>) -> Option<T> {
        self.things
            .iter()
            .find_map(|(_, model)| get(model.settings(field)?))
    }

    /// The different units that the things give the field.
    pub fn units(&self, field: &str) -> BTreeSet<&'a str> {
        self.things
            .iter()
            .filter_map(|&(_, model)| unit_of(model, field))
            .collect()
    }

    /// Adds the column of a field, or of a function of it. If the groups differ in their unit, the
    /// column has a unit for each group, and the reply warns.
    pub fn add_column(
        &self,
        reply: &mut WidgetData,
        widget: &Widget,
        field: &str,
        function: Option<Function>,
        group_by: &GroupBy,
    ) {
        let units = self.units(field);
        let is_in_own_unit =
            function.is_none_or(|function| !is_duration(function) && function != Function::Count);
        let own_decimals = self.setting(field, |settings| settings.decimals);
        let mut column = DataColumn {
            key: function.map_or_else(
                || field.to_owned(),
                |function| format!("{field}.{function}"),
            ),
            name: self
                .setting(field, |settings| settings.name.clone())
                .unwrap_or_else(|| field.to_owned()),
            field: Some(field.to_owned()),
            function: function.map(|function| function.to_string()),
            decimals: widget.decimals.or(own_decimals.filter(|_| is_in_own_unit)),
            hold: self.setting(field, |settings| settings.hold),
            ..DataColumn::default()
        };
        if units.len() > 1 && is_in_own_unit {
            column.units = self.units_by_group(field, function, group_by);
            reply.warn([format!(
                "{} is in different units, {}, so its values cannot be compared or added",
                quote(field),
                abbreviated_list(units)
            )]);
        } else {
            let own_unit = result_unit(function, units.first().copied());
            column.unit = widget.unit.clone().or(own_unit);
            column.can_be_summed = function.is_some_and(Function::is_amount);
        }
        reply.columns.push(column);
    }

    fn units_by_group(
        &self,
        field: &str,
        function: Option<Function>,
        group_by: &GroupBy,
    ) -> BTreeMap<String, String> {
        let mut units = BTreeMap::new();
        for (readings, model) in &self.things {
            let group = group_by.key_of(readings).into_iter().flatten();
            if let Some(unit) = result_unit(function, unit_of(model, field)) {
                units.insert(Vec::from_iter(group).join(", "), unit);
            }
        }
        units
    }
}

fn unit_of<'a>(model: &'a FieldModel, field: &str) -> Option<&'a str> {
    model.unit(field).filter(|unit| !unit.is_empty())
}

fn is_duration(function: Function) -> bool {
    function.needs_threshold() || matches!(function, Function::Coverage | Function::MaxGap)
}

/// The unit of a function's result, given the unit of its field.
pub(crate) fn result_unit(function: Option<Function>, unit: Option<&str>) -> Option<String> {
    match function {
        Some(function) if is_duration(function) => Some("s".into()),
        Some(Function::Count) => None,
        Some(Function::Integral) => unit.map(times_hours),
        _ => unit.map(str::to_owned),
    }
}

fn times_hours(unit: &str) -> String {
    if let Some(amount) = unit.strip_suffix("/h") {
        return amount.to_owned();
    }
    let without_prefix = unit.strip_prefix(['m', 'k', 'M', 'G']).unwrap_or(unit);
    let separator = if POWER_UNITS.contains(&without_prefix) {
        ""
    } else {
        "·"
    };
    format!("{unit}{separator}h")
}
