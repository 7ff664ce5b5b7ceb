//! A `value`, `bar` or `table` that shows formulas over named queries and dated constants.

mod input;
mod plan;
mod rows;
mod shape;
mod split;
mod timeline;

use dashboards::WidgetKind;
use store::{Error, Result};
use telemetry::{AggregateQuery, GroupBy};

use self::plan::Plan;
use crate::{buckets, context::Context, reply::WidgetData};

pub(crate) async fn run(context: &Context<'_>) -> Result<WidgetData> {
    let plan = Plan::load(context).await?;
    let mut reply = context.reply();
    let selections = Vec::from_iter(plan.inputs.iter().map(|input| &input.things));
    // Such a widget is not part of the dashboard that a scoped caller sees, so its names stay out of the reply.
    if context.access.scope().is_some()
        && !plan.formulas.iter().any(|formula| plan.has_things(formula))
    {
        reply.warn([
            "a formula has no value because one of its queries matches no thing that you can see"
                .to_owned(),
        ]);
        return Ok(reply);
    }

    let mut queries = Vec::new();
    for input in &plan.inputs {
        queries.push(context.aggregate(&input.definition, 1)?);
        if input.things.thing_count() == 0 {
            reply.warn([rows::matches_no_thing(input.name)]);
        }
    }
    let leading = leading_query(&queries)?;
    let result = rows::compute(context, &plan, &queries).await?;

    reply.columns = Vec::from_iter(plan.formulas.iter().map(|formula| plan.column(formula)));
    let has_value = result
        .rows
        .iter()
        .any(|row| row.values.values().any(|value| value.numeric().is_some()));
    // Whether things are really missing must stay unknown, so every scoped caller gets this warning.
    let compares_things = plan
        .formulas
        .iter()
        .any(|formula| formula.shape.compares_things);
    if has_value && compares_things && context.access.scope().is_some() {
        reply.warn([
            "the formula compares only the things that you can see, so it may differ from the figure for all things"
                .to_owned(),
        ]);
    }
    if context.widget.kind == WidgetKind::Value {
        reply.latest_at = buckets::latest_at(&result.rows);
        if has_value && result.rows.len() == 1 {
            let mut trends = Vec::new();
            for input in &plan.inputs {
                trends.push(context.trend(&input.definition)?);
            }
            let trend = rows::compute(context, &plan, &trends).await?;
            reply.trend = buckets::to_trend(context, &trend.rows, "value");
        }
    }
    buckets::write(&mut reply, context, leading, &selections, result);
    Ok(reply)
}

/// The query whose groups and buckets the items have.
fn leading_query(queries: &[AggregateQuery]) -> Result<&AggregateQuery> {
    let grouped = queries.iter().find(|query| query.group_by != GroupBy::None);
    let leading = grouped.or(queries.first());
    leading.ok_or_else(|| Error::invalid("formula", "a formula uses at least one query"))
}
