//! A `map` of things at their latest position or their `location`.

use dashboards::coordinates;
use fields::FieldModel;
use futures_util::{StreamExt, TryStreamExt, stream};
use shared::metrics::ThingReadings;
use store::Result;
use telemetry::{FieldFilter, ThingSet};

use crate::{
    catalog::Catalog,
    context::{CONCURRENT_READS, Context},
    position::{self, Track},
    reply::{MapPosition, StatusItem, WidgetData},
    status,
};

/// With more things that have a `location`, a refresh would cost too much for what their readings add.
const MAX_READ_FIXED_THINGS: usize = 500;
const MAX_POINTS_PER_TRACK: usize = 500;
const MIN_POINTS_PER_TRACK: usize = 4;
/// The tracks of a map share about this many points.
const TRACK_POINTS_PER_MAP: usize = 50_000;

/// How a map reads its things.
struct Plan {
    /// The named fields, and those that can hold a position.
    fields: FieldFilter,
    skips_fixed_things: bool,
    points_per_track: usize,
}

pub(crate) async fn run(context: &Context<'_>, things: &ThingSet) -> Result<WidgetData> {
    let plan = Plan::new(context, things);
    let all = Catalog::of(things.things()).await?;
    let mut reads = Vec::new();
    for &(readings, model) in &all.things {
        reads.push(plan.read(context, readings, model));
    }
    let read: Vec<StatusItem> = stream::iter(reads)
        .buffered(CONCURRENT_READS)
        .try_collect()
        .await?;

    let pairs = read.into_iter().zip(all.things);
    let (items, placed): (Vec<_>, Vec<_>) =
        pairs.filter(|(item, _)| item.position.is_some()).unzip();
    let mut reply = status::to_reply(context, things, Catalog { things: placed }, items).await?;
    reply.without_position = Some(things.thing_count() - reply.items.len());
    reply.statuses_omitted = plan.skips_fixed_things;
    Ok(reply)
}

impl Plan {
    fn new(context: &Context<'_>, things: &ThingSet) -> Self {
        let widget = context.widget;
        let needs_readings =
            !widget.query.fields.is_empty() || widget.position.is_some() || widget.tracks;
        let fixed = things
            .things()
            .iter()
            .filter(|readings| readings.thing().location.is_some());
        let mut named = widget.query.fields.clone();
        let fields = if let Some(position) = &widget.position {
            named.extend([position.latitude.clone(), position.longitude.clone()]);
            FieldFilter::from_iter(named)
        } else {
            FieldFilter::matching(move |field| {
                coordinates::is_coordinate(field) || named.iter().any(|name| name == field)
            })
        };
        let share = TRACK_POINTS_PER_MAP / things.thing_count().max(1);
        Self {
            fields,
            skips_fixed_things: !needs_readings && fixed.count() > MAX_READ_FIXED_THINGS,
            points_per_track: share.clamp(MIN_POINTS_PER_TRACK, MAX_POINTS_PER_TRACK),
        }
    }

    async fn read(
        &self,
        context: &Context<'_>,
        readings: &ThingReadings,
        model: &FieldModel,
    ) -> Result<StatusItem> {
        let location = readings.thing().location.map(|location| MapPosition {
            latitude: location.lat,
            longitude: location.lon,
            timestamp: None,
        });
        let mut item = if self.skips_fixed_things && location.is_some() {
            status::unread(readings)
        } else {
            status::read(context, readings, model, Some(&self.fields)).await?
        };
        let given = context.widget.position.clone();
        if let Some(fields) = given.or_else(|| coordinates::find_fields(&item.fields))
            && let Some(latitude) = item.fields.get(&fields.latitude)
            && let Some(longitude) = item.fields.get(&fields.longitude)
        {
            let at = latitude.timestamp.min(longitude.timestamp);
            item.position = position::from_values(&latitude.value, &longitude.value, at);
            // A thing that has lost its fix is shown where it last had one.
            if context.widget.tracks || item.position.is_none() {
                let track = Box::pin(Track::read(
                    context,
                    readings,
                    &fields,
                    self.points_per_track,
                ))
                .await?;
                item.position = item.position.or(track.last);
                if context.widget.tracks {
                    item.track = track.into_points();
                }
            }
        }
        item.position = item.position.or(location);
        Ok(item)
    }
}
