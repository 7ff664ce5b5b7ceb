//! A `control`: one property of each thing's state, and whether the thing has followed it.

use dashboards::Control;
use futures_util::{StreamExt, TryStreamExt, stream};
use series::{Period, Unit};
use shared::{metrics::ThingReadings, models::Role};
use store::{Error, Result};
use telemetry::{ThingSet, state};

use crate::{
    context::{CONCURRENT_READS, Context},
    reply::{ControlItem, ControlState, Item, WidgetData},
};

const MAX_THINGS: usize = 100;
const DEFAULT_TIMEOUT: Period = Period::new(1, Unit::Minute);

pub(crate) async fn run(context: &Context<'_>, things: &ThingSet) -> Result<WidgetData> {
    let Some(control) = &context.widget.control else {
        return Err(Error::invalid("control", "a `control` widget needs this"));
    };
    if things.thing_count() > MAX_THINGS {
        return Err(Error::QueryTooLarge(format!(
            "a control has at most {MAX_THINGS} things; give the widget fewer with `things` or `labels`"
        )));
    }
    let timeout = match &control.timeout {
        Some(text) => text
            .parse::<Period>()
            .map_err(|why| Error::invalid("control.timeout", why))?,
        None => DEFAULT_TIMEOUT,
    };
    let mut reply = context.reply();
    reply.warn(things.warnings().to_vec());
    // Only the present state is stored, so a caller whose time has ended or not begun sees none.
    let sees_state = context.access.sees_present();
    reply.can_control = Some(sees_state && context.access.has_role(Role::Editor));
    if !sees_state {
        return Ok(reply);
    }
    let mut reads = Vec::new();
    for readings in things.things() {
        reply.show_thing(readings);
        reads.push(read(context, readings, control, timeout));
    }
    reply.items = stream::iter(reads)
        .buffered(CONCURRENT_READS)
        .try_collect()
        .await?;
    Ok(reply)
}

async fn read(
    context: &Context<'_>,
    readings: &ThingReadings,
    control: &Control,
    timeout: Period,
) -> Result<Item> {
    let property = &control.state;
    let mut stored = state::of_selected(context.access, readings).await?;
    let changed_at = stored.awaited_since(property);
    let is_awaited =
        changed_at.is_some_and(|at| context.access.now() < timeout.after(at, context.zone));
    let is_unmet = stored.delta().contains_key(property);
    let reported = stored.reported.remove(property);
    let state = match &reported {
        _ if is_unmet && is_awaited => ControlState::Pending,
        _ if is_unmet => ControlState::Failed,
        Some(_) => ControlState::Confirmed,
        None => ControlState::Unknown,
    };
    Ok(Item::Control(ControlItem {
        thing: readings.thing().thing.clone(),
        desired: stored.desired.remove(property),
        reported,
        state,
        changed_at,
    }))
}
