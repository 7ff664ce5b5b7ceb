//! Statements as they were written.

use regex_lite::Regex;
use series::{Value, Zone};

/// A length of time, or an instant as the time since 1970.
pub type Nanos = i128;
pub const SECOND: Nanos = 1_000_000_000;

#[derive(Debug, Clone)]
pub struct Pattern {
    pub regex: Regex,
    /// Too costly to run over a field's text, which can be far longer than a name or a tag.
    pub is_large: bool,
    /// At least its compiled bytes. Matching takes time in proportion to this and to the text.
    pub size: usize,
}

/// A name, `*` or a regular expression.
#[derive(Debug, Clone)]
pub enum NameMatcher {
    One(String),
    All,
    Like(Pattern),
}

impl NameMatcher {
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::One(own) => own == name,
            Self::All => true,
            Self::Like(pattern) => pattern.regex.is_match(name),
        }
    }

    pub fn one(&self) -> Option<&str> {
        if let Self::One(name) = self {
            Some(name)
        } else {
            None
        }
    }
}

pub fn any_matches(list: &[NameMatcher], name: &str) -> bool {
    list.iter().any(|names| names.matches(name))
}

/// What follows `::`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cast {
    Any,
    Tag,
    Field,
}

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

#[derive(Debug, Clone)]
pub enum Expr {
    Constant(Value),
    Duration(Nanos),
    Names(NameMatcher, Cast),
    /// The function's name is in lower case.
    Call(String, Vec<Expr>),
    Math(Operator, Box<[Expr; 2]>),
    Compare(Comparison, Box<[Expr; 2]>),
    All(Vec<Expr>),
    Any(Vec<Expr>),
}

impl Expr {
    pub fn is_time(&self) -> bool {
        matches!(self, Self::Names(NameMatcher::One(name), _) if name.eq_ignore_ascii_case("time"))
    }
}

#[derive(Debug, Clone, Default)]
pub enum Fill {
    #[default]
    Null,
    None,
    Previous,
    Linear,
    With(Value),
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

    pub fn end(self) -> usize {
        self.offset.saturating_add(self.limit)
    }
}

#[derive(Debug)]
pub struct Select {
    /// Each with its alias.
    pub columns: Vec<(Expr, Option<String>)>,
    pub database: Option<String>,
    /// The retention policy. Without one it is each thing's default.
    pub policy: Option<String>,
    pub measurements: Vec<NameMatcher>,
    pub condition: Option<Expr>,
    /// The length and the offset in `GROUP BY time()`.
    pub interval: Option<(Nanos, Option<Expr>)>,
    pub dimensions: Vec<NameMatcher>,
    pub fill: Fill,
    pub is_descending: bool,
    pub rows: LimitOffset,
    pub series: LimitOffset,
    pub zone: Zone,
}

#[derive(Debug)]
pub enum ShowKind {
    RetentionPolicies,
    Measurements,
    Series,
    FieldKeys,
    TagKeys,
    /// Of the keys that are among these, or that are not.
    TagValues(Vec<NameMatcher>, bool),
}

#[derive(Debug)]
pub struct Show {
    pub subject: ShowKind,
    pub database: Option<String>,
    /// The retention policy. Without one it is all of them.
    pub policy: Option<String>,
    pub measurements: Vec<NameMatcher>,
    pub condition: Option<Expr>,
    pub rows: LimitOffset,
}

#[derive(Debug)]
pub enum Statement {
    CreateDatabase,
    ShowDatabases,
    Show(Show),
    Select(Box<Select>),
}
