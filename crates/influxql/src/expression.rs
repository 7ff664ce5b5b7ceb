//! Parses expressions. Their depth is limited, so that recursion over them cannot overflow the
//! stack.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use series::{Value, quote};

use crate::{
    scanner::{Parsed, Scanner},
    syntax::{Cast, Comparison, Expr, NameMatcher, Operator},
};

const MAX_DEPTH: usize = 48;
/// Each use of a parameter copies its value. This limits the total size of the copies.
const MAX_PARAMETER_BYTES: usize = 1 << 20;

/// A symbol comes before any shorter symbol that it starts with.
const COMPARISONS: [(&str, Comparison); 9] = [
    ("=~", Comparison::Matches),
    ("!~", Comparison::Mismatches),
    ("!=", Comparison::Unequal),
    ("<>", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("=", Comparison::Equal),
    ("<", Comparison::Less),
    (">", Comparison::Greater),
];
/// The arithmetic operators by precedence, lowest first.
const OPERATORS: [[(&str, Operator); 4]; 2] = [
    [
        ("+", Operator::Add),
        ("-", Operator::Subtract),
        ("|", Operator::BitOr),
        ("^", Operator::BitXor),
    ],
    [
        ("*", Operator::Multiply),
        ("/", Operator::Divide),
        ("%", Operator::Remainder),
        ("&", Operator::BitAnd),
    ],
];

/// A recursive descent parser. Its methods for whole statements are in [`crate::statement`].
pub struct Parser<'a> {
    pub scanner: Scanner<'a>,
    /// The values of the bound parameters, which a query writes as `$name`.
    parameters: BTreeMap<String, Value>,
    parameter_bytes_left: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, params: Option<&str>) -> Parsed<Self> {
        let params = serde_json::from_str::<&RawValue>(params.unwrap_or("{}")).ok();
        let Some(Ok(Value::Map(parameters))) = params.map(formats::json::parse_exact) else {
            return Err("`params` is not a JSON object".into());
        };
        Ok(Self {
            scanner: Scanner::new(text),
            parameters,
            parameter_bytes_left: MAX_PARAMETER_BYTES,
            depth: 0,
        })
    }

    /// Parses one or more items separated by commas.
    pub fn list<T>(&mut self, parse_item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![parse_item(self)?];
        while self.scanner.take_symbol(",") {
            items.push(parse_item(self)?);
        }
        Ok(items)
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        self.joined("OR", Expr::Or, |parser| {
            parser.joined("AND", Expr::And, Self::comparison)
        })
    }

    /// Parses parts separated by `keyword`, and combines them with `join` if there are several.
    fn joined(
        &mut self,
        keyword: &str,
        join: fn(Vec<Expr>) -> Expr,
        parse_part: fn(&mut Self) -> Parsed<Expr>,
    ) -> Parsed<Expr> {
        let mut parts = vec![parse_part(self)?];
        while self.scanner.take_keywords(keyword) {
            parts.push(parse_part(self)?);
        }
        Ok(if parts.len() == 1 {
            parts.remove(0)
        } else {
            join(parts)
        })
    }

    fn comparison(&mut self) -> Parsed<Expr> {
        let left = self.arithmetic(0)?;
        let found = COMPARISONS
            .into_iter()
            .find(|(symbol, _)| self.scanner.take_symbol(symbol));
        let Some((_, comparison)) = found else {
            return Ok(left);
        };
        let right = self.arithmetic(0)?;
        Ok(Expr::Compare(comparison, Box::new([left, right])))
    }

    /// Counts one more level of nesting. The caller restores `depth`.
    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!(
                "an expression has at most {MAX_DEPTH} levels, counting each operator in a row as one"
            ));
        }
        Ok(())
    }

    /// Parses the operators of precedence `level` and higher. A level past the end of [`OPERATORS`]
    /// parses a single operand.
    fn arithmetic(&mut self, level: usize) -> Parsed<Expr> {
        let depth = self.depth;
        let Some(operators) = OPERATORS.get(level) else {
            let operand = self.descend().and_then(|()| self.operand());
            self.depth = depth;
            return operand;
        };
        let mut left = self.arithmetic(level + 1)?;
        while let Some((_, operator)) = operators
            .iter()
            .find(|(symbol, _)| self.scanner.take_symbol(symbol))
        {
            self.descend()?;
            left = Expr::Math(*operator, Box::new([left, self.arithmetic(level + 1)?]));
        }
        self.depth = depth;
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let scanner = &mut self.scanner;
        if scanner.take_symbol("(") {
            let inner = self.expression()?;
            return self.scanner.expect_symbol(")").map(|()| inner);
        }
        if scanner.take_symbol("-") {
            return Ok(match self.arithmetic(OPERATORS.len())? {
                Expr::Duration(length) => Expr::Duration(-length),
                other => Expr::Math(
                    Operator::Multiply,
                    Box::new([Expr::Constant((-1.0).into()), other]),
                ),
            });
        }
        if scanner.take_symbol("+") {
            return self.arithmetic(OPERATORS.len());
        }
        if scanner.take_symbol("$") {
            return self.parameter();
        }
        if let Some(text) = scanner.quoted('\'')? {
            return Ok(Expr::Constant(Value::Text(text)));
        }
        if let Some(literal) = scanner.number_or_duration()? {
            return Ok(literal);
        }
        if let Some(flag) = [true, false]
            .into_iter()
            .find(|flag| scanner.take_keywords(&flag.to_string()))
        {
            return Ok(Expr::Constant(Value::Bool(flag)));
        }
        if scanner.take_keywords("DISTINCT") {
            return Ok(Expr::Call(
                "distinct".into(),
                vec![self.arithmetic(OPERATORS.len())?],
            ));
        }
        self.name_or_call()
    }

    /// Parses the name after a `$`, and returns the value that is bound to that name.
    fn parameter(&mut self) -> Parsed<Expr> {
        let name = self.scanner.identifier()?;
        let value = self
            .parameters
            .get(&name)
            .ok_or_else(|| format!("missing parameter: {}", quote(&name)))?;
        self.parameter_bytes_left = self
            .parameter_bytes_left
            .checked_sub(value.stored_size())
            .ok_or("the parameters add up to over 1 MiB")?;
        Ok(Expr::Constant(value.clone()))
    }

    fn name_or_call(&mut self) -> Parsed<Expr> {
        match self.names()? {
            NameMatcher::Exact(function) if self.scanner.take_symbol("(") => {
                let arguments = if self.scanner.peek().starts_with(')') {
                    Vec::new()
                } else {
                    self.list(Self::expression)?
                };
                self.scanner
                    .expect_symbol(")")
                    .map(|()| Expr::Call(function.to_lowercase(), arguments))
            }
            NameMatcher::Exact(mut name) => {
                // InfluxDB parses `a.b` as one name, which is also how nested fields are stored.
                while self.scanner.take_symbol(".") {
                    name.extend([".", &self.scanner.identifier()?]);
                }
                Ok(Expr::Names(NameMatcher::Exact(name), self.cast()?))
            }
            names => Ok(Expr::Names(names, self.cast()?)),
        }
    }

    /// Parses a name, `*` or a regular expression.
    pub fn names(&mut self) -> Parsed<NameMatcher> {
        if self.scanner.take_symbol("*") {
            return Ok(NameMatcher::All);
        }
        match self.scanner.pattern()? {
            Some(pattern) => Ok(NameMatcher::Regex(pattern)),
            None => self.scanner.identifier().map(NameMatcher::Exact),
        }
    }

    fn cast(&mut self) -> Parsed<Cast> {
        if !self.scanner.take_symbol("::") {
            return Ok(Cast::Any);
        }
        let casts = [
            ("tag", Cast::Tag),
            ("field", Cast::Field),
            ("float", Cast::Field),
        ];
        match casts
            .into_iter()
            .find(|(keyword, _)| self.scanner.take_keywords(keyword))
        {
            Some((_, cast)) => Ok(cast),
            None => self
                .scanner
                .expected("tag, field or float (other casts are not supported)"),
        }
    }
}
