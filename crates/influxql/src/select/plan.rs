//! Plans a `SELECT`: the data to read, and the names of the result's columns.

use std::collections::{BTreeMap, BTreeSet};

use series::aggregate::Function;

use super::{
    accumulator::Requirements,
    node::{Aggregate, AggregateFunction, Compiler, Node},
};
use crate::syntax::{Cast, Expr, NameMatcher, Select, any_matches};

/// A checked and compiled `SELECT`.
pub struct Plan<'a> {
    pub select: &'a Select,
    columns: Vec<CompiledColumn<'a>>,
    /// The fields that the columns read.
    pub fields: Vec<NameMatcher>,
    /// The distinct values of [`Aggregate::lookback_buckets`], each of which needs its own read.
    /// Empty for a query of raw fields.
    pub lookbacks: BTreeSet<usize>,
    pub requirements: Requirements,
    pub has_transform: bool,
}

/// The fields and tags that the read found. They decide what `*` expands to, and whether a name
/// without a cast is a field or a tag.
#[derive(Default)]
pub struct Schema {
    /// Each field's name, and whether any of its values was a number.
    pub fields: BTreeMap<String, bool>,
    pub tags: BTreeSet<String>,
}

/// A column as the statement has it, before wildcards are expanded.
struct CompiledColumn<'a> {
    node: Node,
    expr: &'a Expr,
    alias: Option<&'a str>,
}

/// A column of the result.
pub struct Column<'a> {
    pub name: String,
    pub node: &'a Node,
    /// The field or tag that replaces the node's `*` or regular expression in this column.
    pub expansion: Option<(&'a str, Cast)>,
}

impl<'a> Plan<'a> {
    pub fn new(select: &'a Select) -> Result<Self, String> {
        let mut compiler = Compiler {
            interval: select.interval.as_ref().map(|(length, _)| *length),
            threshold: None,
        };
        let mut columns = Vec::new();
        for (expr, alias) in select.columns.iter().filter(|(expr, _)| !expr.is_time()) {
            let node = compiler.node(expr, 0)?;
            let names = Vec::from_iter(node.flatten().into_iter().filter_map(Node::names));
            if names.is_empty() {
                return Err("a column must have a field".into());
            }
            if names.len() > 1 && names.iter().any(|names| names.exact_name().is_none()) {
                return Err("arithmetic between * or a regular expression and another field is not supported".into());
            }
            columns.push(CompiledColumn {
                node,
                expr,
                alias: alias.as_deref(),
            });
        }
        let nodes = Vec::from_iter(columns.iter().flat_map(|column| column.node.flatten()));
        let aggregates: Vec<&Aggregate> =
            nodes.iter().filter_map(|node| node.aggregate()).collect();
        let fields = nodes
            .iter()
            .filter(|node| !matches!(node, Node::Raw(_, Cast::Tag)))
            .filter_map(|node| node.names());
        let fields: Vec<NameMatcher> = fields.cloned().collect();
        let is_single_aggregate =
            aggregates.len() == 1 && aggregates[0].fields.exact_name().is_some();
        if fields.is_empty() {
            return Err("at least 1 non-time field must be queried".into());
        }
        if aggregates.is_empty() && select.interval.is_some() {
            return Err("GROUP BY requires at least one aggregate function".into());
        }
        if !aggregates.is_empty() && nodes.iter().any(|node| matches!(node, Node::Raw(..))) {
            return Err(
                "mixing aggregates with raw fields or tags is not supported; GROUP BY the tags"
                    .into(),
            );
        }
        if !is_single_aggregate
            && aggregates
                .iter()
                .any(|aggregate| aggregate.function.is_list())
        {
            return Err(
                "distinct(), top() and bottom() take one field, and cannot be combined with other functions".into()
            );
        }
        let functions = Vec::from_iter(aggregates.iter().map(|aggregate| aggregate.function));
        let requirements = Requirements::new(
            &functions,
            compiler.threshold,
            is_single_aggregate && select.interval.is_none(),
        );
        let lookbacks = aggregates
            .iter()
            .map(|aggregate| aggregate.lookback_buckets)
            .collect();
        let has_transform = nodes.iter().any(|node| matches!(node, Node::Transform(..)));
        Ok(Self {
            select,
            columns,
            fields,
            lookbacks,
            requirements,
            has_transform,
        })
    }

    /// The fields that are named in a function that works only on numbers.
    pub fn numeric_fields(&self) -> impl Iterator<Item = &str> {
        let aggregates = self
            .columns
            .iter()
            .flat_map(|column| column.node.flatten())
            .filter_map(Node::aggregate);
        aggregates
            .filter(|aggregate| aggregate.function.needs_numbers())
            .filter_map(|aggregate| aggregate.fields.exact_name())
    }

    /// The columns of the result, with wildcards expanded and duplicate names numbered.
    pub fn columns<'s>(&'s self, schema: &'s Schema) -> Vec<Column<'s>> {
        let mut columns = Vec::new();
        let mut are_aliased = Vec::new();
        for CompiledColumn { node, expr, alias } in &self.columns {
            let name = alias.map_or_else(|| default_name(expr), str::to_owned);
            let wildcard = node.flatten().into_iter().find(|node| {
                node.names()
                    .is_some_and(|names| names.exact_name().is_none())
            });
            if let Some(wildcard) = wildcard {
                for (field, cast) in self.expand(wildcard, node, schema) {
                    let name = if name.is_empty() {
                        field.to_owned()
                    } else {
                        format!("{name}_{field}")
                    };
                    columns.push(Column {
                        name,
                        node,
                        expansion: Some((field, cast)),
                    });
                }
            } else {
                columns.push(Column {
                    name,
                    node,
                    expansion: None,
                });
            }
            are_aliased.resize(columns.len(), alias.is_some());
        }
        number_duplicate_names(&mut columns, &are_aliased);
        columns
    }

    /// The fields and tags that `wildcard`, a node within `column`, expands to, sorted by name.
    fn expand<'s>(
        &self,
        wildcard: &Node,
        column: &Node,
        schema: &'s Schema,
    ) -> Vec<(&'s str, Cast)> {
        let is_bare = matches!(column, Node::Raw(..));
        let (cast, needs_numbers) = match wildcard {
            Node::Raw(_, cast) if is_bare => (*cast, false),
            Node::Aggregate(Aggregate { function, .. }) => (
                Cast::Field,
                function.needs_numbers()
                    || (self.has_transform
                        && *function != AggregateFunction::Native(Function::Count)),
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
        let candidates = fields
            .map(|(name, _)| (name.as_str(), Cast::Field))
            .chain(tags.map(|key| (key.as_str(), Cast::Tag)));
        let mut matching = Vec::from_iter(
            candidates
                .filter(|(name, _)| wildcard.names().is_some_and(|names| names.matches(name))),
        );
        matching.sort_by_key(|(name, _)| *name);
        matching
    }
}

/// The name of a column that has no alias.
fn default_name(expr: &Expr) -> String {
    match expr {
        Expr::Names(NameMatcher::Exact(name), _) | Expr::Call(name, _) => name.clone(),
        Expr::Math(_, sides) => Vec::from_iter(
            sides
                .iter()
                .map(default_name)
                .filter(|name| !name.is_empty()),
        )
        .join("_"),
        _ => String::new(),
    }
}

/// Renames columns that share a name to `max`, `max_1` and so on. An alias is never changed.
fn number_duplicate_names(columns: &mut [Column<'_>], are_aliased: &[bool]) {
    let mut next_suffixes = BTreeMap::<String, usize>::new();
    for (column, is_aliased) in columns.iter().zip(are_aliased) {
        if *is_aliased {
            next_suffixes.insert(column.name.clone(), 1);
        }
    }
    for (column, is_aliased) in columns.iter_mut().zip(are_aliased) {
        if *is_aliased {
            continue;
        }
        let base = column.name.clone();
        while next_suffixes.contains_key(&column.name) {
            let suffix = next_suffixes.entry(base.clone()).or_default();
            column.name = format!("{base}_{suffix}");
            *suffix += 1;
        }
        next_suffixes.insert(column.name.clone(), 1);
    }
}
