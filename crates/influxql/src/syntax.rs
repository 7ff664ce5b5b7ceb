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
pub enum Names {
    One(String),
    All,
    Like(Pattern),
}

impl Names {
    pub fn has(&self, name: &str) -> bool {
        match self {
            Self::One(own) => own == name,
            Self::All => true,
            Self::Like(pattern) => pattern.regex.is_match(name),
        }
    }

    pub fn one(&self) -> Option<&str> {
        if let Self::One(name) = self { Some(name) } else { None }
    }
}

pub fn any_has(list: &[Names], name: &str) -> bool {
    list.iter().any(|names| names.has(name))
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
pub enum Relation {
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
    Names(Names, Cast),
    /// The function's name is in lower case.
    Call(String, Vec<Expr>),
    Math(Operator, Box<[Expr; 2]>),
    Compare(Relation, Box<[Expr; 2]>),
    All(Vec<Expr>),
    Any(Vec<Expr>),
}

impl Expr {
    pub fn is_time(&self) -> bool {
        matches!(self, Self::Names(Names::One(name), _) if name.eq_ignore_ascii_case("time"))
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
pub struct Window {
    pub offset: usize,
    pub limit: usize,
}

impl Window {
    pub fn of<I: IntoIterator>(self, items: I) -> impl Iterator<Item = I::Item> {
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
    pub measurements: Vec<Names>,
    pub condition: Option<Expr>,
    /// The length and the offset in `GROUP BY time()`.
    pub interval: Option<(Nanos, Option<Expr>)>,
    pub dimensions: Vec<Names>,
    pub fill: Fill,
    pub is_descending: bool,
    pub rows: Window,
    pub series: Window,
    pub zone: Zone,
}

#[derive(Debug)]
pub enum Subject {
    RetentionPolicies,
    Measurements,
    Series,
    FieldKeys,
    TagKeys,
    /// Of the keys that are among these, or that are not.
    TagValues(Vec<Names>, bool),
}

#[derive(Debug)]
pub struct Show {
    pub subject: Subject,
    pub database: Option<String>,
    /// The retention policy. Without one it is all of them.
    pub policy: Option<String>,
    pub measurements: Vec<Names>,
    pub condition: Option<Expr>,
    pub rows: Window,
}

#[derive(Debug)]
pub enum Statement {
    CreateDatabase,
    ShowDatabases,
    Show(Show),
    Select(Box<Select>),
}
