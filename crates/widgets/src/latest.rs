//! A `value` or a `table` of each thing's latest values.

use std::collections::BTreeSet;

use dashboards::WidgetKind;
use futures_util::{StreamExt, TryStreamExt, stream};
use shared::metrics::ThingReadings;
use store::Result;
use telemetry::{AggregateQuery, FieldFilter, GroupBy, LatestValues, ThingSet};

use crate::{
    buckets,
    catalog::Catalog,
    context::{CONCURRENT_READS, Context},
    figures,
    reply::{Item, TrendPoint, WidgetData},
};

pub(crate) async fn run(context: &Context<'_>, things: &ThingSet) -> Result<WidgetData> {
    let named = &context.widget.query.fields;
    let catalog = Catalog::of(things.things()).await?;
    let filter = catalog.field_filter(named);
    let mut reads = Vec::new();
    for readings in things.things() {
        reads.push(read(context, readings, &filter));
    }
    let latest: Vec<LatestValues> = stream::iter(reads)
        .buffered(CONCURRENT_READS)
        .try_collect()
        .await?;

    let mut reply = context.reply();
    reply.warn(things.warnings().to_vec());
    let mut found = BTreeSet::new();
    let mut values = Vec::new();
    for thing in &latest {
        found.extend(thing.fields.keys().map(String::as_str));
        values.extend(&thing.fields);
    }
    for field in catalog.shown_fields(named, found) {
        catalog.add_column(&mut reply, context.widget, &field, None, &GroupBy::Thing);
    }
    if context.widget.kind == WidgetKind::Value {
        reply.latest_at = values.iter().map(|(_, newest)| newest.timestamp).max();
        if let [(field, newest)] = values[..]
            && newest.value.numeric().is_some()
        {
            reply.trend = read_trend(context, things, &catalog, field).await?;
        }
    }
    for readings in things.things() {
        reply.show_thing(readings);
    }
    reply.items.extend(latest.into_iter().map(Item::Latest));
    Ok(reply)
}

/// One thing's latest values. Fails if the request runs out of time before they are complete.
pub(crate) async fn read(
    context: &Context<'_>,
    readings: &ThingReadings,
    filter: &FieldFilter,
) -> Result<LatestValues> {
    context.require_budget()?;
    // Boxed, because thousands of these futures can wait in a list.
    let latest = Box::pin(telemetry::latest(readings, filter)).await?;
    context.require_budget()?;
    Ok(latest)
}

/// The trend of a field that only one of the things has.
async fn read_trend(
    context: &Context<'_>,
    things: &ThingSet,
    catalog: &Catalog<'_>,
    field: &str,
) -> Result<Vec<TrendPoint>> {
    let query = AggregateQuery {
        fields: FieldFilter::from_iter([field.to_owned()]),
        group_by: GroupBy::Thing,
        ..context.trend(&context.widget.query)?
    };
    let curve = figures::read_curves(context, things, catalog, &query).await?;
    Ok(buckets::to_trend(
        context,
        &curve.rows,
        &format!("{field}.time_mean"),
    ))
}
