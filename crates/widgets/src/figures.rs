//! Charts and tables of one aggregate.

use std::collections::{BTreeMap, BTreeSet};

use dashboards::WidgetKind;
use series::{Value, aggregate::Function};
use store::Result;
use telemetry::{AggregateQuery, Fill, GroupBy, ThingSet};

use crate::{
    buckets::{self, MAX_ITEMS, Row, Rows},
    catalog::Catalog,
    context::Context,
    reply::WidgetData,
};

/// The functions from which a chart without `fn` is drawn. The first is the one that it shows.
const CURVE_FUNCTIONS: [Function; 4] = [
    Function::TimeMean,
    Function::Mean,
    Function::Min,
    Function::Max,
];

/// Runs a `line`, a `bar` or a `table` of the given things.
pub(crate) async fn run(context: &Context<'_>, things: &ThingSet) -> Result<WidgetData> {
    let mut definition = context.widget.query.clone();
    if matches!(context.widget.kind, WidgetKind::Line | WidgetKind::Bar) {
        definition.by.get_or_insert_with(|| "thing".into());
    }
    let group_by = definition.group_by()?;
    let groups = things.things().iter().map(|thing| group_by.key_of(thing));
    let group_count = BTreeSet::from_iter(groups).len();
    let ranked = definition.top.or(definition.bottom);
    let series = ranked.map_or(group_count, |count| count as usize);

    let catalog = Catalog::of(things.things()).await?;
    let mut query = context.aggregate(&definition, series)?;
    query.fields = catalog.field_filter(&definition.fields);
    let rows = if definition.function.is_some() {
        buckets::read(context, things, &query, MAX_ITEMS).await?
    } else {
        query.functions = vec![Function::TimeMean];
        read_curves(context, things, &catalog, &query).await?
    };
    Ok(to_reply(context, things, catalog, &query, rows))
}

/// The reply that shows the rows of one aggregate.
pub(crate) fn to_reply(
    context: &Context<'_>,
    things: &ThingSet,
    mut catalog: Catalog<'_>,
    query: &AggregateQuery,
    rows: Rows,
) -> WidgetData {
    let mut reply = context.reply();
    // A group that is not shown must not add its unit to the reply.
    let groups = BTreeSet::from_iter(rows.rows.iter().map(|row| &row.group));
    if !groups.is_empty() || query.group_by != GroupBy::None {
        let is_shown = |key: &[Option<&str>]| groups.contains(&buckets::to_group(key));
        catalog
            .things
            .retain(|(thing, _)| is_shown(&query.group_by.key_of(thing)));
    }
    let suffixes = Vec::from_iter(
        query
            .functions
            .iter()
            .map(|function| format!(".{function}")),
    );
    let keys = rows.rows.iter().flat_map(|row| row.values.keys());
    let found = keys.filter_map(|key| {
        suffixes
            .iter()
            .find_map(|suffix| key.strip_suffix(suffix.as_str()))
    });
    for field in catalog.shown_fields(&context.widget.query.fields, found.collect()) {
        for function in &query.functions {
            catalog.add_column(
                &mut reply,
                context.widget,
                &field,
                Some(*function),
                &query.group_by,
            );
        }
    }
    buckets::write(&mut reply, context, query, &[things], rows);
    reply
}

/// Reads the `time_mean` of each field as a chart should draw it, whatever the query's functions are.
///
/// The plain `time_mean` would lack the newest reading, and would draw a flat line through an outage.
/// So only buckets with readings are kept, unless a setting says what holds between readings.
pub(crate) async fn read_curves(
    context: &Context<'_>,
    things: &ThingSet,
    catalog: &Catalog<'_>,
    query: &AggregateQuery,
) -> Result<Rows> {
    let mut query = query.clone();
    query.functions = CURVE_FUNCTIONS.to_vec();
    let mut result = buckets::read(context, things, &query, MAX_ITEMS).await?;

    let settings = query.interval_settings;
    let is_all_continuous = settings.interpolation.is_some() || settings.hold.is_some();
    let mut continuous = BTreeSet::new();
    for (_, model) in &catalog.things {
        let all = model.all_settings().iter();
        let own = all.filter(|(_, field)| field.interpolation.is_some() || field.hold.is_some());
        continuous.extend(own.map(|(field, _)| field.as_str()));
    }
    for row in &mut result.rows {
        let keys = row.values.keys();
        let fields =
            keys.filter_map(|key| key.strip_suffix(".time_mean").or(key.strip_suffix(".mean")));
        let mut values = BTreeMap::new();
        for field in BTreeSet::from_iter(fields) {
            let is_continuous = is_all_continuous || continuous.contains(field);
            let value = curve_value(row, field, is_continuous).map(Value::from);
            let filled = value.or((query.fill != Fill::None).then_some(Value::Null));
            values.extend(filled.map(|value| (format!("{field}.time_mean"), value)));
        }
        row.values = values;
    }
    result.rows.retain(|row| !row.values.is_empty());
    Ok(result)
}

fn curve_value(row: &Row, field: &str, is_continuous: bool) -> Option<f64> {
    let [time_mean, mean, min, max] =
        CURVE_FUNCTIONS.map(|function| row.number(&format!("{field}.{function}")));
    if is_continuous {
        return time_mean.or(mean);
    }
    // After an outage, the mean over time still includes the last value from before the outage.
    let own_values = min?..=max?;
    time_mean
        .filter(|value| own_values.contains(value))
        .or(mean)
}
