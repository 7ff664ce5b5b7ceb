//! A `value` that shows a function of the readings in the range, with its trend.

use series::{Value, aggregate::Function};
use store::Result;
use telemetry::{AggregateQuery, Fill, GroupBy, ThingSet};

use crate::{
    buckets::{self, MAX_ITEMS, Row, Rows},
    catalog::Catalog,
    context::Context,
    figures,
    reply::WidgetData,
};

pub(crate) async fn run(context: &Context<'_>, things: &ThingSet) -> Result<WidgetData> {
    let definition = &context.widget.query;
    let catalog = Catalog::of(things.things()).await?;
    let mut whole = context.aggregate(definition, 1)?;
    whole.fields = catalog.field_filter(&definition.fields);
    let mut trend_query = AggregateQuery {
        fields: whole.fields.clone(),
        fill: Fill::None,
        ..context.trend(definition)?
    };

    // Most figures follow from their trend, so the readings are read only once.
    let mut trend = None;
    let mut derived = None;
    if let [field] = definition.fields.as_slice()
        && let [function] = whole.functions[..]
        && whole.group_by == GroupBy::None
    {
        trend_query.functions.extend(function.weight());
        let parts = buckets::read(context, things, &trend_query, MAX_ITEMS).await?;
        // A warning may be about the edges of the trend's buckets, and not about the figure.
        if parts.warnings.is_empty() && whole.fill == Fill::None {
            derived = combine(context, &parts.rows, field, function);
        }
        trend = Some(parts);
    }
    let figures = match derived {
        Some(row) => Rows {
            rows: vec![row],
            warnings: Vec::new(),
        },
        None => buckets::read(context, things, &whole, MAX_ITEMS).await?,
    };

    let only_key = match figures.rows.as_slice() {
        [row] if row.values.len() == 1 => row.values.keys().next().cloned(),
        _ => None,
    };
    let latest_at = buckets::latest_at(&figures.rows);
    let mut reply = figures::to_reply(context, things, catalog, &whole, figures);
    reply.latest_at = latest_at;
    if let Some(key) = only_key {
        let parts = match trend {
            Some(parts) => parts,
            None => buckets::read(context, things, &trend_query, MAX_ITEMS).await?,
        };
        reply.trend = buckets::to_trend(context, &parts.rows, &key);
    }
    Ok(reply)
}

/// The function's result over the whole range, if it follows from the results in the range's buckets.
fn combine(context: &Context<'_>, parts: &[Row], field: &str, function: Function) -> Option<Row> {
    let key = format!("{field}.{function}");
    let numbers = parts.iter().filter_map(|part| part.number(&key));
    let value = match (function, function.weight()) {
        (Function::Min, _) => Value::from(numbers.reduce(f64::min)?),
        (Function::Max, _) => Value::from(numbers.reduce(f64::max)?),
        (_, Some(weight)) => {
            let weight_key = format!("{field}.{weight}");
            let pairs = parts
                .iter()
                .filter_map(|part| part.number(&key).zip(part.number(&weight_key)));
            let total_weight: f64 = pairs.clone().map(|(_, weight)| weight).sum();
            let weighted = pairs.map(|(mean, weight)| mean * weight / total_weight);
            buckets::to_figure(weighted.reduce(|sum, term| sum + term)?)
        }
        _ if function.is_amount() => buckets::to_figure(numbers.reduce(|sum, term| sum + term)?),
        _ => return None,
    };
    Some(Row {
        group: Vec::new(),
        start: context.range.from,
        latest_at: buckets::latest_at(parts),
        values: [(key, value)].into(),
    })
}
