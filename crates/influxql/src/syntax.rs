//! The syntax tree of a statement.

use regex_lite::Regex;
use series::{Value, Zone};

/// Nanoseconds: a duration, or an instant counted from 1970.
pub type Nanos = i128;
pub const SECOND: Nanos = 1_000_000_000;

/// A compiled regular expression.
#[derive(Debug, Clone)]
pub struct Pattern {
    pub regex: Regex,
    /// Whether the pattern is too costly to run on a field's text, which can be far longer than a
    /// name or a tag.
    pub is_large: bool,
    /// An upper bound of the compiled size in bytes. Matching takes time in proportion to this size
    /// and to the length of the text.
    pub size: usize,
}

/// Selects measurements, fields or tags by an exact name, `*` or a regular expression.
#[derive(Debug, Clone)]
pub enum NameMatcher {
    Exact(String),
    All,
    Regex(Pattern),
}

impl NameMatcher {
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == name,
            Self::All => true,
            Self::Regex(pattern) => pattern.regex.is_match(name),
        }
    }

    pub fn exact_name(&self) -> Option<&str> {
        if let Self::Exact(name) = self {
            Some(name)
        } else {
            None
        }
    }
}

pub fn any_matches(matchers: &[NameMatcher], name: &str) -> bool {
    matchers.iter().any(|matcher| matcher.matches(name))
}

/// The `::tag` or `::field` after a name. `Any` means that the name has no cast.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cast {
    Any,
    Tag,
    Field,
}

/// An arithmetic operator, or one of the functions `pow()` and `log()`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    Power,
    Logarithm,
}

/// A comparison operator. `Matches` is `=~`, and `Mismatches` is `!~`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Matches,
    Mismatches,
}

/// An expression in a column, a condition or `GROUP BY`.
#[derive(Debug, Clone)]
pub enum Expr {
    Constant(Value),
    Duration(Nanos),
    Names(NameMatcher, Cast),
    /// The function's name is in lower case.
    Call(String, Vec<Expr>),
    Math(Operator, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

impl Expr {
    pub fn is_time(&self) -> bool {
        matches!(self, Self::Names(NameMatcher::Exact(name), _) if name.eq_ignore_ascii_case("time"))
    }
}

/// The argument of `fill()`, which gives empty buckets their value.
#[derive(Debug, Clone, Default)]
pub enum Fill {
    #[default]
    Null,
    None,
    Previous,
    Linear,
    Value(Value),
}

/// `LIMIT` and `OFFSET`, or `SLIMIT` and `SOFFSET`.
#[derive(Debug, Clone, Copy)]
pub struct LimitOffset {
    pub offset: usize,
    pub limit: usize,
}

impl LimitOffset {
    pub fn apply<I: IntoIterator>(self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().skip(self.offset).take(self.limit)
    }

    /// The number of items up to and including the last one that is returned.
    pub fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }
}

/// A `SELECT` statement.
#[derive(Debug)]
pub struct Select {
    /// Each column's expression and its `AS` alias.
    pub columns: Vec<(Expr, Option<String>)>,
    pub database: Option<String>,
    /// The retention policy. `None` means each thing's default policy.
    pub policy: Option<String>,
    pub measurements: Vec<NameMatcher>,
    pub condition: Option<Expr>,
    /// The length and the offset in `GROUP BY time()`.
    pub interval: Option<(Nanos, Option<Expr>)>,
    /// The tags in `GROUP BY`.
    pub dimensions: Vec<NameMatcher>,
    pub fill: Fill,
    pub is_descending: bool,
    /// `LIMIT` and `OFFSET`, which apply to the rows of each series.
    pub rows: LimitOffset,
    /// `SLIMIT` and `SOFFSET`, which apply to the series of each measurement.
    pub series: LimitOffset,
    pub zone: Zone,
}

/// The kind of item that a `SHOW` statement lists.
#[derive(Debug)]
pub enum ShowKind {
    RetentionPolicies,
    Measurements,
    Series,
    FieldKeys,
    TagKeys,
    /// Lists the values of the tags that match `keys`, or of all other tags if `is_negated`.
    TagValues {
        keys: Vec<NameMatcher>,
        is_negated: bool,
    },
}

/// A `SHOW` statement that lists the contents of one database.
#[derive(Debug)]
pub struct Show {
    pub kind: ShowKind,
    pub database: Option<String>,
    /// The retention policy. `None` means all policies.
    pub policy: Option<String>,
    pub measurements: Vec<NameMatcher>,
    pub condition: Option<Expr>,
    pub rows: LimitOffset,
}

/// One parsed statement of a query.
#[derive(Debug)]
pub enum Statement {
    CreateDatabase,
    ShowDatabases,
    Show(Show),
    Select(Box<Select>),
}
