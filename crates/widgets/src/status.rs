//! Whether each thing reports and has an alert, for a `status` grid and for a map.

use std::collections::BTreeMap;

use fields::FieldModel;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use series::{Period, Unit};
use shared::metrics::ThingReadings;
use store::Result;
use telemetry::{FieldFilter, GroupBy, ThingSet, TimedValue};

use crate::{
    alerts,
    catalog::Catalog,
    context::{CONCURRENT_READS, Context},
    latest,
    reply::{Item, Status, StatusItem, WidgetData},
};

/// Longer than a day, so that a thing that reports daily is not stale just before each report. The
/// console's list of things uses the same time.
const STALE_AFTER: Period = Period::new(2, Unit::Day);

/// Runs a `status` widget.
pub(crate) async fn run(context: &Context<'_>, things: &ThingSet) -> Result<WidgetData> {
    let named = &context.widget.query.fields;
    let catalog = Catalog::of(things.things()).await?;
    let filter = (!named.is_empty()).then(|| catalog.field_filter(named));
    let mut reads = Vec::new();
    for &(readings, model) in &catalog.things {
        reads.push(read(context, readings, model, filter.as_ref()));
    }
    let items = stream::iter(reads)
        .buffered(CONCURRENT_READS)
        .try_collect()
        .await?;
    to_reply(context, things, catalog, items).await
}

/// The item of a thing whose readings are not read.
pub(crate) fn unread(readings: &ThingReadings) -> StatusItem {
    StatusItem {
        thing: readings.thing().thing.clone(),
        status: None,
        last_seen: None,
        fields: BTreeMap::new(),
        alerts: Vec::new(),
        position: None,
        track: Vec::new(),
        warnings: Vec::new(),
    }
}

/// A thing's status by its readings, with the latest values of at least the `wanted` fields.
pub(crate) async fn read(
    context: &Context<'_>,
    readings: &ThingReadings,
    model: &FieldModel,
    wanted: Option<&FieldFilter>,
) -> Result<StatusItem> {
    // A field's `hold` says when that field is stale, so the newest reading alone does not tell.
    let has_hold = model
        .all_settings()
        .values()
        .any(|field| field.hold.is_some());
    let all_fields = FieldFilter::default();
    let filter = if has_hold { Some(&all_fields) } else { wanted };
    let mut item = unread(readings);
    let last_seen = if let Some(filter) = filter {
        let latest = latest::read(context, readings, filter).await?;
        item.fields = latest.fields;
        item.warnings = latest.warnings;
        latest.last_seen
    } else {
        context.require_budget()?;
        Box::pin(telemetry::last_seen(readings)).await?
    };

    let now = context.access.now();
    let is_old = |at: Timestamp, hold: Option<Period>| {
        now.duration_since(at).as_secs() > hold.unwrap_or(STALE_AFTER).seconds()
    };
    let is_field_old = |(field, newest): (&String, &TimedValue)| {
        is_old(
            newest.timestamp,
            model.settings(field).and_then(|field| field.hold),
        )
    };
    item.status = Some(match last_seen {
        None => Status::Never,
        Some(_) if has_hold && item.fields.iter().all(is_field_old) => Status::Stale,
        Some(at) if !has_hold && is_old(at, None) => Status::Stale,
        Some(_) => Status::Ok,
    });
    item.last_seen = Some(last_seen);
    Ok(item)
}

/// The reply that shows the items, with their alerts and only the named fields. `catalog` has the
/// items' things, in the same order.
pub(crate) async fn to_reply(
    context: &Context<'_>,
    things: &ThingSet,
    catalog: Catalog<'_>,
    items: Vec<StatusItem>,
) -> Result<WidgetData> {
    let named = &context.widget.query.fields;
    let mut reply = context.reply();
    reply.warn(things.warnings().to_vec());
    if items.is_empty() {
        return Ok(reply);
    }
    let mut firing = alerts::firing_by_thing(context, &mut reply).await?;
    for (mut item, (readings, _)) in items.into_iter().zip(&catalog.things) {
        item.fields.retain(|field, _| named.contains(field));
        item.alerts = firing.remove(&item.thing).unwrap_or_default();
        if readings.thing().disabled {
            item.status = Some(Status::Disabled);
        } else if !item.alerts.is_empty() {
            item.status = Some(Status::Alert);
        }
        reply.show_thing(readings);
        reply.items.push(Item::Status(Box::new(item)));
    }
    for field in catalog.shown_fields(named, Default::default()) {
        catalog.add_column(&mut reply, context.widget, &field, None, &GroupBy::Thing);
    }
    Ok(reply)
}
