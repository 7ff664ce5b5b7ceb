//! Joins the figures of a widget's queries by group and bucket, and evaluates the formulas for each row.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use jiff::Timestamp;
use series::{Value, quote};
use store::Result;
use telemetry::{AggregateQuery, Fill};

use super::{
    input::Figures,
    plan::{Formula, Plan, Source},
    split::{self, Split},
    timeline::{Part, Timeline},
};
use crate::{
    buckets::{self, Group, MAX_ITEMS, Row, Rows},
    context::{Context, buckets_of},
};

/// No stored number is as large as this, so a larger result counts as not finite.
const MAX_RESULT: f64 = 1e126;

/// Why a formula has no value in a row.
type Reason = String;

/// Computes the formulas. `queries` has the aggregate of each of the plan's inputs, all with the same buckets.
pub(super) async fn compute(
    context: &Context<'_>,
    plan: &Plan<'_>,
    queries: &[AggregateQuery],
) -> Result<Rows> {
    let buckets = queries.first().and_then(buckets_of);
    let timeline = Timeline::new(context.range, buckets, &plan.constants())?;
    let mut reads = Vec::new();
    for (input, query) in plan.inputs.iter().zip(queries) {
        reads.push(input.read(context, query.clone(), &timeline));
    }
    let mut figures = try_join_all(reads).await?;

    let mut result = Rows::default();
    for figures in &mut figures {
        result.warnings.append(&mut figures.warnings);
    }
    let has_fill = queries.iter().any(|query| query.fill != Fill::None);
    let mut reasons = BTreeSet::new();
    for (group, starts) in row_keys(&figures, &timeline, has_fill)? {
        for start in starts {
            let place = Place {
                context,
                figures: &figures,
                group: &group,
                start,
                parts: timeline.parts(start),
            };
            result.rows.push(place.to_row(plan, &mut reasons));
        }
    }
    result.warnings.extend(reasons);
    Ok(result)
}

/// The buckets of each group that get a row. Without buckets or with a fill, that is all of them.
fn row_keys(
    figures: &[Figures],
    timeline: &Timeline,
    has_fill: bool,
) -> Result<BTreeMap<Group, BTreeSet<Timestamp>>> {
    let is_grouped = figures.iter().any(|figures| figures.is_grouped);
    let always = if has_fill || timeline.buckets.is_none() {
        timeline.bucket_starts()
    } else {
        Vec::new()
    };
    let mut keys = BTreeMap::<Group, BTreeSet<Timestamp>>::new();
    let mut count = 0;
    for figures in figures
        .iter()
        .filter(|figures| figures.is_grouped == is_grouped)
    {
        for (group, cells) in &figures.groups {
            let starts = keys.entry(group.clone()).or_default();
            for start in cells.keys().chain(&always) {
                count += usize::from(starts.insert(*start));
            }
            if count > MAX_ITEMS {
                return Err(buckets::too_many_items());
            }
        }
    }
    Ok(keys)
}

/// One group in one bucket.
struct Place<'a> {
    context: &'a Context<'a>,
    figures: &'a [Figures],
    group: &'a Group,
    start: Timestamp,
    parts: Vec<Part>,
}

impl Place<'_> {
    fn to_row(&self, plan: &Plan<'_>, reasons: &mut BTreeSet<Reason>) -> Row {
        let mut values = BTreeMap::new();
        for formula in &plan.formulas {
            let value = self.evaluate(formula).unwrap_or_else(|reason| {
                reasons.insert(reason);
                Value::Null
            });
            values.insert(formula.key.clone(), value);
        }
        let cells = self
            .figures
            .iter()
            .filter_map(|figures| figures.cell(self.group, self.start));
        Row {
            group: self.group.clone(),
            start: self.start,
            latest_at: cells.filter_map(|cell| cell.latest_at).max(),
            values,
        }
    }

    fn evaluate(&self, formula: &Formula) -> Result<Value, Reason> {
        if let Some((one, other)) = &formula.shape.clash {
            return Err(format!(
                "a formula has no value because it combines {} with {}; multiply one of them by a factor",
                quote(one),
                quote(other)
            ));
        }
        let mut inputs = Vec::new();
        for (name, source) in formula.expression.inputs().iter().zip(&formula.sources) {
            inputs.push(match source {
                Source::Query(index) => self.figure(name, &self.figures[*index])?,
                Source::Constant(constant) => constant.split(&self.parts),
            });
        }
        match split::evaluate(&formula.expression, &inputs) {
            Some(number) if number.abs() < MAX_RESULT => Ok(buckets::to_figure(number)),
            result => Err(self.explain(formula, &inputs, result.is_none())),
        }
    }

    fn figure(&self, name: &str, figures: &Figures) -> Result<Split, Reason> {
        if figures.groups.is_empty() {
            return Err(matches_no_thing(name));
        }
        let cell = figures.cell(self.group, self.start);
        let split = cell.and_then(|cell| figures.split(cell, &self.parts));
        split.ok_or_else(|| {
            format!(
                "a formula has no value where its query {} has none",
                quote(name)
            )
        })
    }

    /// Says why a formula has no value although all its queries have one.
    fn explain(&self, formula: &Formula, inputs: &[Split], is_undecidable: bool) -> Reason {
        let start = self.start.max(self.context.range.from);
        let mut changing = None;
        for (index, name) in formula.expression.inputs().iter().enumerate() {
            let Source::Constant(constant) = &formula.sources[index] else {
                continue;
            };
            if constant.value_at(start).is_none() {
                return format!(
                    "a formula has no value before the first entry of the constant {}",
                    quote(name)
                );
            }
            if matches!(inputs[index], Split::Changing(_)) {
                changing = Some(name);
            }
        }
        match changing {
            Some(name) if is_undecidable => format!(
                "a formula has no value for the period from {}, because {} changes within it, and the formula \
                 applies it to a figure that cannot be divided, such as a maximum or a ratio",
                self.context.zone.format(start),
                quote(name)
            ),
            _ => "a formula has no value where its result is not a number, as after a division by zero".into(),
        }
    }
}

pub(super) fn matches_no_thing(query: &str) -> Reason {
    format!(
        "a formula has no value because its query {} matches no thing that you can see",
        quote(query)
    )
}
