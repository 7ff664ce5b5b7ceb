//! Parses and runs the subset of InfluxQL that Grafana uses, over the readings of things.
//!
//! A stored field's name encodes its measurement and tags (see [`formats::lines::SeriesName`]). The
//! thing's name and labels are tags too.

mod catalog;
mod condition;
mod expression;
mod failure;
mod math;
mod output;
mod policy;
mod scanner;
mod select;
mod show;
mod statement;
mod syntax;

pub use self::{
    failure::Failure,
    output::{Output, StatementResult},
    select::select,
    show::show,
    statement::parse,
    syntax::Statement,
};
