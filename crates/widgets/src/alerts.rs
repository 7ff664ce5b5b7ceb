//! The alerts that widgets show: as a list, as the colour of a thing, and as periods on a chart.

use std::collections::{BTreeMap, BTreeSet};

use alerting::{
    Alert, AlertState,
    history::{self, AlertFilter},
};
use jiff::SignedDuration;
use series::Range;
use store::{Name, PageRequest, Result};
use telemetry::{GroupBy, ThingSet};

use crate::{
    catalog::Catalog,
    context::Context,
    reply::{AlertPeriod, FiringAlert, Item, WidgetData},
};

const ALERTS_PER_PAGE: usize = 1_000;
const MAX_PAGES: usize = 5;
/// Alerts are stored by their start. A chart looks this far back for those that ended in its range.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The alerts in this state that fired in `range`, newest first. The reply warns if there are too many.
async fn read(
    context: &Context<'_>,
    reply: &mut WidgetData,
    state: AlertState,
    range: Range,
) -> Result<Vec<Alert>> {
    let filter = AlertFilter {
        state: Some(state),
        ..AlertFilter::default()
    };
    let mut request = PageRequest {
        limit: ALERTS_PER_PAGE,
        after: None,
    };
    let mut alerts = Vec::new();
    for _ in 0..MAX_PAGES {
        let page = history::list(context.access, range, &filter, &request).await?;
        alerts.extend(page.items.into_iter().map(|listed| listed.item));
        if page.next.is_none() {
            return Ok(alerts);
        }
        request.after = page.next;
    }
    reply.warn(["there are too many alerts to read, so the oldest are left out".to_owned()]);
    Ok(alerts)
}

/// Runs an `alerts` widget.
pub(crate) async fn run(context: &Context<'_>) -> Result<WidgetData> {
    let mut reply = context.reply();
    let mut alerts = read(context, &mut reply, AlertState::Firing, Range::ALL).await?;
    // Only the things that have an alert are loaded, so a quiet domain costs one read.
    let mut filter = context.thing_filter(&context.widget.query)?;
    alerts.retain(|alert| filter.names.is_empty() || filter.names.contains(&alert.thing));
    alerts.retain(|alert| !context.widget.query.except.contains(&alert.thing));
    if alerts.is_empty() {
        return Ok(reply);
    }
    filter.names = alerts.iter().map(|alert| alert.thing.clone()).collect();
    let things = ThingSet::select(context.access, &filter).await?;
    let mut fields = BTreeSet::new();
    for readings in things.things() {
        reply.show_thing(readings);
    }
    for mut alert in alerts {
        if !reply.things.contains_key(&*alert.thing) {
            continue;
        }
        alert.acked_by = None;
        alert.note_by = None;
        // A note is written for the other members.
        if context.is_share_link() {
            alert.note = None;
        }
        fields.extend(alert.field.clone());
        reply.items.push(Item::Alert(Box::new(alert)));
    }
    // The columns give the conditions their fields' names and units. Alerts are not compared or
    // added, so the warning about different units is dropped.
    let catalog = Catalog::of(things.things()).await?;
    let mut described = WidgetData::default();
    for field in fields {
        catalog.add_column(
            &mut described,
            context.widget,
            &field,
            None,
            &GroupBy::Thing,
        );
    }
    reply.columns = described.columns;
    Ok(reply)
}

/// The firing alerts of each thing that has any.
pub(crate) async fn firing_by_thing(
    context: &Context<'_>,
    reply: &mut WidgetData,
) -> Result<BTreeMap<Name, Vec<FiringAlert>>> {
    let mut by_thing = BTreeMap::<_, Vec<_>>::new();
    for alert in read(context, reply, AlertState::Firing, Range::ALL).await? {
        by_thing.entry(alert.thing).or_default().push(FiringAlert {
            rule: alert.rule,
            condition: alert.condition,
            field: alert.field,
            since: alert.since,
        });
    }
    Ok(by_thing)
}

/// Adds to a chart the periods in which a rule fired for one of its things, on one of its fields or
/// for silence.
pub(crate) async fn add_periods(
    context: &Context<'_>,
    things: &ThingSet,
    reply: &mut WidgetData,
) -> Result<()> {
    if reply.items.is_empty() {
        return Ok(());
    }
    let range = context.range;
    let searched = Range {
        from: range.from.checked_sub(LOOK_BACK).unwrap_or(range.from),
        to: range.to,
    };
    let mut alerts = read(context, reply, AlertState::Resolved, searched).await?;
    alerts.extend(read(context, reply, AlertState::Firing, Range::ALL).await?);
    alerts.sort_by_key(|alert| alert.since);

    let is_by_thing = !reply.things.is_empty();
    let selected = BTreeSet::from_iter(
        things
            .things()
            .iter()
            .map(|readings| &readings.thing().thing),
    );
    for alert in alerts {
        let is_thing_shown = selected.contains(&alert.thing)
            && (!is_by_thing || reply.things.contains_key(&*alert.thing));
        let is_field_shown = alert.field.is_none()
            || reply
                .columns
                .iter()
                .any(|column| column.field == alert.field);
        let is_in_range =
            alert.since < range.to && alert.resolved_at.is_none_or(|end| end > range.from);
        if is_thing_shown && is_field_shown && is_in_range {
            reply.alerts.push(AlertPeriod {
                thing: is_by_thing.then_some(alert.thing),
                rule: alert.rule,
                field: alert.field,
                from: alert.since,
                to: alert.resolved_at,
            });
        }
    }
    Ok(())
}
