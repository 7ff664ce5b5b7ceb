//! The part of InfluxQL that Grafana uses, over things' readings.
//!
//! A field's name holds its measurement and tags (see [`formats::read_all_lines`]). The thing's name and labels are tags too.

mod catalog;
mod condition;
mod expression;
mod math;
mod output;
mod policy;
mod scanner;
mod select;
mod show;
mod statement;
mod syntax;

pub use self::{
    output::{Output, StatementResult},
    select::select,
    show::show,
    statement::parse,
    syntax::Statement,
};

pub enum Failure {
    /// The statement cannot be answered, and why.
    Refused(String),
    Store(store::Error),
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Refused(cause)
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        Self::Store(error)
    }
}

/// No result is cut short, so a query that is too much for a request fails with this.
fn too_much(what: &str) -> Failure {
    Failure::Refused(format!(
        "{what}; ask for a shorter time range, a longer interval in GROUP BY time(), or fewer series or fields"
    ))
}
