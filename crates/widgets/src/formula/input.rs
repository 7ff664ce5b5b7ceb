//! One named query of a formula, and its figures for each group, bucket and segment.

use std::collections::{BTreeMap, BTreeSet};

use dashboards::WidgetQuery;
use jiff::Timestamp;
use series::{aggregate::Function, quote};
use store::{Error, Result};
use telemetry::{AggregateQuery, Fill, GroupBy, ThingSet, abbreviated_list};

use super::{
    split::{Parts, Split},
    timeline::{Part, Timeline},
};
use crate::{
    buckets::{self, Group, Row},
    catalog::{self, Catalog},
    context::Context,
};

/// Bounds the memory for one query's figures, which are kept for each thing until they are added up.
const MAX_ROWS: usize = 200_000;

/// A named query with its things.
pub(super) struct Input<'a> {
    pub name: &'a str,
    pub definition: WidgetQuery,
    pub things: ThingSet,
    pub function: Function,
    pub unit: Option<String>,
    field: String,
    /// The things that have a unit or a setting for the field.
    described: BTreeSet<String>,
}

/// A figure in one segment of a bucket.
#[derive(Clone, Copy, Default)]
struct Piece {
    value: f64,
    /// Only a mean has a weight.
    weight: f64,
}

/// A query's figures in one bucket of one group.
#[derive(Default)]
pub(super) struct Cell {
    /// By the index of the segment.
    pieces: BTreeMap<usize, Piece>,
    pub latest_at: Option<Timestamp>,
}

/// The result of a named query.
pub(super) struct Figures {
    function: Function,
    /// Whether the figures were read for each segment, and not for whole buckets.
    is_split: bool,
    pub is_grouped: bool,
    /// Each group that has a thing, with its buckets that have a figure.
    pub groups: BTreeMap<Group, BTreeMap<Timestamp, Cell>>,
    pub warnings: Vec<String>,
}

/// The buckets in which each thing has a figure.
type BucketsByThing = BTreeMap<String, BTreeSet<Timestamp>>;

impl<'a> Input<'a> {
    pub async fn select(context: &Context<'_>, name: &'a str, named: &WidgetQuery) -> Result<Self> {
        let definition = named.inheriting(&context.widget.query);
        let property = format!("queries.{name}");
        let first_field = definition.fields.first().cloned();
        let Some((field, function)) = first_field.zip(definition.functions()?.first().copied())
        else {
            return Err(Error::invalid(
                &property,
                "a named query has one field and one function",
            ));
        };
        let things = context.select(&definition).await?;
        let catalog = Catalog::of(things.things()).await?;
        let units = catalog.units(&field);
        if units.len() > 1 && function.depends_on_unit() {
            let detail = format!(
                "{} is in different units, {}, so one formula cannot cover it; select things of one unit with \
                 `things` or `labels`",
                quote(&field),
                abbreviated_list(units)
            );
            return Err(Error::invalid(&property, detail));
        }
        let unit = catalog::result_unit(Some(function), units.first().copied());
        let mut described = BTreeSet::new();
        for (readings, model) in catalog.things {
            if model.unit(&field).is_some() || model.settings(&field).is_some() {
                described.insert(readings.thing().thing.to_string());
            }
        }
        Ok(Self {
            name,
            definition,
            things,
            function,
            unit,
            field,
            described,
        })
    }

    /// Runs `query`, which is this input's aggregate, once for each segment if its function allows that.
    pub async fn read(
        &self,
        context: &Context<'_>,
        mut query: AggregateQuery,
        timeline: &Timeline,
    ) -> Result<Figures> {
        let is_amount = self.function.is_amount();
        let is_mean = self.function.weight().is_some() && query.fill != Fill::Previous;
        let mut figures = Figures {
            function: self.function,
            is_split: is_amount || is_mean,
            is_grouped: query.group_by != GroupBy::None,
            groups: BTreeMap::new(),
            warnings: Vec::new(),
        };
        let mut group_of = BTreeMap::new();
        for readings in self.things.things() {
            let group = buckets::to_group(&query.group_by.key_of(readings));
            figures.groups.entry(group.clone()).or_default();
            group_of.insert(readings.thing().thing.to_string(), group);
        }
        let mut segments = vec![timeline.range];
        if figures.is_split {
            segments.clone_from(&timeline.segments);
            query.fill = Fill::None;
            query.functions.extend(self.function.weight());
        }
        // Amounts are added up here, which shows the things that have none.
        if is_amount {
            query.group_by = GroupBy::Thing;
        }

        let mut seen = BucketsByThing::new();
        for (segment, range) in segments.into_iter().enumerate() {
            context.require_budget()?;
            query.range = range;
            let result = buckets::read(context, &self.things, &query, MAX_ROWS).await?;
            figures.warnings.extend(result.warnings);
            for row in result.rows {
                let start = timeline.bucket_start(row.start);
                let Some(piece) = self.piece_of(&row) else {
                    continue;
                };
                let mut group = &row.group;
                if is_amount && let [Some(thing)] = row.group.as_slice() {
                    seen.entry(thing.clone()).or_default().insert(start);
                    group = &group_of[thing];
                }
                let cell = figures
                    .groups
                    .entry(group.clone())
                    .or_default()
                    .entry(start)
                    .or_default();
                let sum = cell.pieces.entry(segment).or_default();
                sum.value += piece.value;
                sum.weight += piece.weight;
                cell.latest_at = cell.latest_at.max(row.latest_at);
            }
        }
        // A count or a sum of events is rightly empty where nothing happened.
        if is_amount && self.function.uses_intervals() {
            let warning = self.describe_gaps(context, &figures, &group_of, &seen);
            figures.warnings.extend(warning);
        }
        Ok(figures)
    }

    fn piece_of(&self, row: &Row) -> Option<Piece> {
        let key = |function: Function| format!("{}.{function}", self.field);
        let value = row.values.get(&key(self.function))?.numeric();
        let weight = self
            .function
            .weight()
            .and_then(|weight| row.number(&key(weight)));
        Some(Piece {
            value: value.map_or(f64::NAN, |number| number.to_f64()),
            weight: weight.unwrap_or(1.0),
        })
    }

    /// Names the things that add nothing to a bucket in which others of their group have a figure.
    fn describe_gaps(
        &self,
        context: &Context<'_>,
        figures: &Figures,
        group_of: &BTreeMap<String, Group>,
        seen: &BucketsByThing,
    ) -> Option<String> {
        let mut lacking = Vec::new();
        let mut first_gap = Timestamp::MAX;
        for (thing, group) in group_of {
            let own = seen.get(thing);
            // If the settings say which things are meters, another thing with the same labels is none.
            if own.is_none() && !self.described.is_empty() && !self.described.contains(thing) {
                continue;
            }
            let mut starts = figures.groups[group].keys();
            if let Some(gap) = starts.find(|start| own.is_none_or(|own| !own.contains(*start))) {
                lacking.push(thing);
                first_gap = first_gap.min(*gap);
            }
        }
        let things = match lacking.len() {
            0 => return None,
            count if context.is_share_link() => format!("{count} of its things"),
            _ => abbreviated_list(lacking),
        };
        Some(format!(
            "{} is too low where there is no value for {things}, first in the period from {}",
            quote(self.name),
            context.zone.format(first_gap)
        ))
    }
}

impl Figures {
    /// The cell for a row of the widget. An ungrouped query joins every group.
    pub fn cell(&self, group: &Group, start: Timestamp) -> Option<&Cell> {
        let own_group: &[Option<String>] = if self.is_grouped { group } else { &[] };
        self.groups.get(own_group)?.get(&start)
    }

    /// A cell's figure in the parts of its bucket. `None` if it is not a number.
    pub fn split(&self, cell: &Cell, parts: &[Part]) -> Option<Split> {
        if cell.pieces.values().any(|piece| piece.value.is_nan()) {
            return None;
        }
        if !self.is_split {
            return Some(Split::Whole(cell.pieces.get(&0)?.value));
        }
        let is_amount = self.function.is_amount();
        let mut contributions = Vec::new();
        let mut shares = Vec::new();
        for part in parts {
            let piece = cell.pieces.get(&part.segment).copied().unwrap_or_default();
            let seconds = part.range.to.duration_since(part.range.from).as_secs_f64();
            contributions.push(piece.value);
            shares.push(if is_amount { seconds } else { piece.weight });
        }
        let total: f64 = shares.iter().sum();
        for (contribution, share) in contributions.iter_mut().zip(&mut shares) {
            *share /= total;
            if !is_amount {
                *contribution *= *share;
            }
        }
        Some(Split::Parts(Parts {
            contributions,
            shares,
            is_amount,
        }))
    }
}
