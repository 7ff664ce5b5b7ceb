//! A widget's formulas, with the queries and the constants that they use.

use dashboards::{Column, Widget};
use fields::Expression;
use futures_util::future::try_join_all;
use series::quote;
use store::{Error, Result};

use super::{input::Input, shape::Shape, timeline::DatedConstant};
use crate::{context::Context, reply::DataColumn};

/// What a name in a formula stands for.
pub(super) enum Source {
    /// The query at this index of [`Plan::inputs`].
    Query(usize),
    Constant(DatedConstant),
}

/// A parsed formula.
pub(super) struct Formula {
    /// The key of its value in an item.
    pub key: String,
    column: Column,
    pub expression: Expression,
    /// One for each of [`Expression::inputs`].
    pub sources: Vec<Source>,
    pub shape: Shape,
}

pub(super) struct Plan<'a> {
    /// The named queries that any formula uses.
    pub inputs: Vec<Input<'a>>,
    pub formulas: Vec<Formula>,
}

impl<'a> Plan<'a> {
    /// Parses the formulas, and selects the things of their queries.
    pub async fn load(context: &Context<'a>) -> Result<Self> {
        let widget: &'a Widget = context.widget;
        let mut parsed = Vec::new();
        for (key, column) in columns_of(widget) {
            let expression = column.formula.parse::<Expression>();
            let expression = expression.map_err(|why| Error::invalid("formula", why))?;
            parsed.push((key, column, expression));
        }
        let mut selections = Vec::new();
        for (name, query) in &widget.queries {
            if parsed
                .iter()
                .any(|(_, _, expression)| expression.inputs().contains(name))
            {
                selections.push(Input::select(context, name, query));
            }
        }
        let mut plan = Self {
            inputs: try_join_all(selections).await?,
            formulas: Vec::new(),
        };
        for (key, column, expression) in parsed {
            let names = expression.inputs().iter();
            let sources: Vec<Source> = names
                .map(|name| plan.source_of(context, name))
                .collect::<Result<_>>()?;
            let shapes = Vec::from_iter(sources.iter().map(|source| plan.shape_of(source)));
            let shape = Shape::of(&expression, &shapes);
            plan.formulas.push(Formula {
                key,
                column,
                expression,
                sources,
                shape,
            });
        }
        Ok(plan)
    }

    fn source_of(&self, context: &Context<'_>, name: &str) -> Result<Source> {
        if let Some(index) = self.inputs.iter().position(|input| input.name == name) {
            return Ok(Source::Query(index));
        }
        let Some(entries) = context.dashboard.constants.get(name) else {
            let detail = format!("{} is neither a query nor a constant", quote(name));
            return Err(Error::invalid("formula", detail));
        };
        DatedConstant::parse(name, entries, context.zone).map(Source::Constant)
    }

    fn shape_of(&self, source: &Source) -> Shape {
        let Source::Query(index) = source else {
            return Shape::default();
        };
        let input = &self.inputs[*index];
        let own = &input.definition;
        let same_selection = self.inputs.iter().position(|other| {
            let other = &other.definition;
            other.things == own.things
                && other.labels == own.labels
                && other.except == own.except
                && other.by == own.by
                && other.ignore_variables == own.ignore_variables
        });
        Shape {
            degree: input.function.is_amount().into(),
            unit: input.unit.clone(),
            selections: same_selection.into_iter().collect(),
            ..Shape::default()
        }
    }

    /// Whether each of the formula's queries matches a thing.
    pub fn has_things(&self, formula: &Formula) -> bool {
        let mut selections = formula.shape.selections.iter();
        selections.all(|index| self.inputs[*index].things.thing_count() > 0)
    }

    /// The constants that any formula uses.
    pub fn constants(&self) -> Vec<&DatedConstant> {
        let sources = self.formulas.iter().flat_map(|formula| &formula.sources);
        Vec::from_iter(sources.filter_map(|source| match source {
            Source::Constant(constant) => Some(constant),
            Source::Query(_) => None,
        }))
    }

    pub fn column(&self, formula: &Formula) -> DataColumn {
        let is_grouped = |input: &Input<'_>| input.definition.by.is_some();
        // A figure that is repeated in every group would be counted once for each.
        let is_repeated = self.inputs.iter().any(is_grouped)
            && !formula
                .shape
                .selections
                .iter()
                .any(|index| is_grouped(&self.inputs[*index]));
        DataColumn {
            key: formula.key.clone(),
            name: formula.column.title.clone(),
            unit: formula.column.unit.clone().or(formula.shape.unit.clone()),
            decimals: formula.column.decimals,
            can_be_summed: formula.shape.degree == 1 && !is_repeated,
            ..DataColumn::default()
        }
    }
}

/// The widget's `formula` or its `columns`, each with the key of its value.
fn columns_of(widget: &Widget) -> Vec<(String, Column)> {
    let mut columns = Vec::new();
    if let Some(formula) = &widget.formula {
        let column = Column {
            title: widget.title.clone().unwrap_or_else(|| formula.clone()),
            formula: formula.clone(),
            unit: None,
            decimals: None,
        };
        columns.push(("value".to_owned(), column));
    }
    for (index, column) in widget.columns.iter().enumerate() {
        columns.push((format!("column{}", index + 1), column.clone()));
    }
    for (_, column) in &mut columns {
        column.unit = column.unit.take().or(widget.unit.clone());
        column.decimals = column.decimals.or(widget.decimals);
    }
    columns
}
