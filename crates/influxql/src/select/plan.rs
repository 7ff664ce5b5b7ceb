//! What a `SELECT` has to read, and what it calls its columns.

use std::collections::{BTreeMap, BTreeSet};

use series::aggregate::Function;

use super::{
    accumulator::Requirements,
    node::{Aggregate, AggregateFunction, Compiler, Node},
};
use crate::syntax::{Cast, Expr, NameMatcher, Select, any_matches};

pub struct Plan<'a> {
    pub select: &'a Select,
    /// Each with its expression and its alias.
    nodes: Vec<(Node, &'a Expr, Option<&'a str>)>,
    pub fields: Vec<NameMatcher>,
    /// Each [`Aggregate::lookback_buckets`] takes a read of its own. A query of raw fields has none.
    pub lookbacks: BTreeSet<usize>,
    pub requirements: Requirements,
    pub has_transform: bool,
}

/// What the measurements were seen to have, which settles what `*` and a bare name mean.
#[derive(Default)]
pub struct Schema {
    /// With whether any value was a number.
    pub fields: BTreeMap<String, bool>,
    pub tags: BTreeSet<String>,
}

pub struct Column<'a> {
    pub name: String,
    pub node: &'a Node,
    /// What the node's `*` or regular expression stands for here.
    pub subject: Option<(&'a str, Cast)>,
}

impl<'a> Plan<'a> {
    pub fn new(select: &'a Select) -> Result<Self, String> {
        let mut compiler = Compiler {
            interval: select.interval.as_ref().map(|(length, _)| *length),
            threshold: None,
        };
        let mut nodes = Vec::new();
        for (expr, alias) in select.columns.iter().filter(|(expr, _)| !expr.is_time()) {
            let node = compiler.node(expr, 0)?;
            let names = Vec::from_iter(node.all().into_iter().filter_map(Node::names));
            if names.is_empty() {
                return Err("a column must have a field".into());
            }
            if names.len() > 1 && names.iter().any(|names| names.one().is_none()) {
                return Err("arithmetic between * or a regular expression and another field is not supported".into());
            }
            nodes.push((node, expr, alias.as_deref()));
        }
        let all = Vec::from_iter(nodes.iter().flat_map(|(node, ..)| node.all()));
        let aggregates: Vec<&Aggregate> = all.iter().filter_map(|node| node.aggregate()).collect();
        let fields = all
            .iter()
            .filter(|node| !matches!(node, Node::Raw(_, Cast::Tag)))
            .filter_map(|node| node.names());
        let fields: Vec<NameMatcher> = fields.cloned().collect();
        let is_alone = aggregates.len() == 1 && aggregates[0].fields.one().is_some();
        if fields.is_empty() {
            return Err("at least 1 non-time field must be queried".into());
        }
        if aggregates.is_empty() && select.interval.is_some() {
            return Err("GROUP BY requires at least one aggregate function".into());
        }
        if !aggregates.is_empty() && all.iter().any(|node| matches!(node, Node::Raw(..))) {
            return Err(
                "mixing aggregates with raw fields or tags is not supported; GROUP BY the tags"
                    .into(),
            );
        }
        if !is_alone
            && aggregates
                .iter()
                .any(|aggregate| aggregate.function.is_list())
        {
            return Err(
                "distinct(), top() and bottom() take one field, and cannot be combined with other functions".into()
            );
        }
        let figures = Vec::from_iter(aggregates.iter().map(|aggregate| aggregate.function));
        let needs = Requirements::new(
            &figures,
            compiler.threshold,
            is_alone && select.interval.is_none(),
        );
        let leads = aggregates
            .iter()
            .map(|aggregate| aggregate.lookback_buckets)
            .collect();
        let has_transform = all.iter().any(|node| matches!(node, Node::Transform(..)));
        Ok(Self {
            select,
            nodes,
            fields,
            lookbacks: leads,
            requirements: needs,
            has_transform,
        })
    }

    /// The fields that are named in a function that works only on numbers.
    pub fn numeric_fields(&self) -> impl Iterator<Item = &str> {
        let aggregates = self
            .nodes
            .iter()
            .flat_map(|(node, ..)| node.all())
            .filter_map(Node::aggregate);
        aggregates
            .filter(|aggregate| aggregate.function.needs_numbers())
            .filter_map(|aggregate| aggregate.fields.one())
    }

    pub fn columns<'s>(&'s self, schema: &'s Schema) -> Vec<Column<'s>> {
        let mut columns = Vec::new();
        let mut are_aliased = Vec::new();
        for (node, expr, alias) in &self.nodes {
            let name = alias.map_or_else(|| name_of(expr), str::to_owned);
            let wildcard = node
                .all()
                .into_iter()
                .find(|node| node.names().is_some_and(|names| names.one().is_none()));
            match wildcard {
                None => columns.push(Column {
                    name,
                    node,
                    subject: None,
                }),
                Some(wildcard) => columns.extend(
                    self.expand(wildcard, node, schema)
                        .into_iter()
                        .map(|subject| {
                            let name = if name.is_empty() {
                                subject.0.to_owned()
                            } else {
                                format!("{name}_{}", subject.0)
                            };
                            Column {
                                name,
                                node,
                                subject: Some(subject),
                            }
                        }),
                ),
            }
            are_aliased.resize(columns.len(), alias.is_some());
        }
        // Aliases stand as they are. Other names give way, as `max`, `max_1`.
        let aliased = columns
            .iter()
            .zip(&are_aliased)
            .filter(|(_, is_aliased)| **is_aliased);
        let mut taken: BTreeMap<String, usize> = aliased
            .map(|(column, _)| (column.name.clone(), 1))
            .collect();
        for (column, _) in columns
            .iter_mut()
            .zip(are_aliased)
            .filter(|(_, is_aliased)| !is_aliased)
        {
            let base = column.name.clone();
            while taken.contains_key(&column.name) {
                let count = taken.entry(base.clone()).or_default();
                column.name = format!("{base}_{count}");
                *count += 1;
            }
            taken.insert(column.name.clone(), 1);
        }
        columns
    }

    fn expand<'s>(
        &self,
        wildcard: &Node,
        column: &Node,
        schema: &'s Schema,
    ) -> Vec<(&'s str, Cast)> {
        let is_bare = matches!(column, Node::Raw(..));
        let (cast, needs_numbers) = match wildcard {
            Node::Raw(_, cast) if is_bare => (*cast, false),
            Node::Aggregate(Aggregate {
                function: figure, ..
            }) => (
                Cast::Field,
                figure.needs_numbers()
                    || (self.has_transform
                        && *figure != AggregateFunction::Native(Function::Count)),
            ),
            _ => (Cast::Field, true),
        };
        let fields = schema
            .fields
            .iter()
            .filter(|(_, is_numeric)| cast != Cast::Tag && (**is_numeric || !needs_numbers));
        let tags = schema
            .tags
            .iter()
            .filter(|key| cast != Cast::Field && !any_matches(&self.select.dimensions, key));
        let all = fields
            .map(|(name, _)| (name.as_str(), Cast::Field))
            .chain(tags.map(|key| (key.as_str(), Cast::Tag)));
        let mut subjects = Vec::from_iter(
            all.filter(|(name, _)| wildcard.names().is_some_and(|names| names.matches(name))),
        );
        subjects.sort_by_key(|(name, _)| *name);
        subjects
    }
}

fn name_of(expr: &Expr) -> String {
    match expr {
        Expr::Names(NameMatcher::One(name), _) | Expr::Call(name, _) => name.clone(),
        Expr::Math(_, sides) => {
            Vec::from_iter(sides.iter().map(name_of).filter(|name| !name.is_empty())).join("_")
        }
        _ => String::new(),
    }
}
