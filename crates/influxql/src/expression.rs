//! Parses expressions, within bounds that keep every later walk over them shallow.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use series::{Value, quote};

use crate::{
    scanner::{Parsed, Scanner},
    syntax::{Cast, Comparison, Expr, NameMatcher, Operator},
};

const MAX_DEPTH: usize = 48;

/// Longest first, where one begins as another does.
const RELATIONS: [(&str, Comparison); 9] = [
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
/// Those that bind least come first.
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

pub struct Parser<'a> {
    pub scanner: Scanner<'a>,
    /// The values of `$names`.
    bound: BTreeMap<String, Value>,
    /// What is left for the copies of those values.
    room: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, params: Option<&str>) -> Parsed<Self> {
        let params = serde_json::from_str::<&RawValue>(params.unwrap_or("{}")).ok();
        let Some(Ok(Value::Map(bound))) = params.map(formats::json::parse_exact) else {
            return Err("`params` is not a JSON object".into());
        };
        Ok(Self {
            scanner: Scanner::new(text),
            bound,
            room: 1 << 20,
            depth: 0,
        })
    }

    /// One or more, with commas between them.
    pub fn list<T>(&mut self, one: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.scanner.take_symbol(",") {
            all.push(one(self)?);
        }
        Ok(all)
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        self.joined("OR", Expr::Any, |parser| {
            parser.joined("AND", Expr::All, Self::comparison)
        })
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Expr>) -> Expr,
        part: fn(&mut Self) -> Parsed<Expr>,
    ) -> Parsed<Expr> {
        let mut parts = vec![part(self)?];
        while self.scanner.take_keywords(word) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 {
            parts.remove(0)
        } else {
            join(parts)
        })
    }

    fn comparison(&mut self) -> Parsed<Expr> {
        let left = self.arithmetic(0)?;
        Ok(
            match RELATIONS
                .into_iter()
                .find(|(mark, _)| self.scanner.take_symbol(mark))
            {
                Some((_, relation)) => {
                    Expr::Compare(relation, Box::new([left, self.arithmetic(0)?]))
                }
                None => left,
            },
        )
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!(
                "an expression has at most {MAX_DEPTH} levels, counting each operator in a row as one"
            ));
        }
        Ok(())
    }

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
            .find(|(mark, _)| self.scanner.take_symbol(mark))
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
            let name = scanner.identifier()?;
            let value = self
                .bound
                .get(&name)
                .ok_or_else(|| format!("missing parameter: {}", quote(&name)))?;
            self.room = self
                .room
                .checked_sub(value.stored_size())
                .ok_or("the parameters add up to over 1 MiB")?;
            return Ok(Expr::Constant(value.clone()));
        }
        if let Some(text) = scanner.quoted('\'')? {
            return Ok(Expr::Constant(Value::Text(text)));
        }
        if let Some(quantity) = scanner.number_or_duration()? {
            return Ok(quantity);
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
        match self.names()? {
            NameMatcher::One(function) if self.scanner.take_symbol("(") => {
                let arguments = if self.scanner.peek().starts_with(')') {
                    Vec::new()
                } else {
                    self.list(Self::expression)?
                };
                self.scanner
                    .expect_symbol(")")
                    .map(|()| Expr::Call(function.to_lowercase(), arguments))
            }
            NameMatcher::One(mut name) => {
                // InfluxDB reads `a.b` as one name, which suits flattened fields.
                while self.scanner.take_symbol(".") {
                    name.extend([".", &self.scanner.identifier()?]);
                }
                Ok(Expr::Names(NameMatcher::One(name), self.cast()?))
            }
            names => Ok(Expr::Names(names, self.cast()?)),
        }
    }

    pub fn names(&mut self) -> Parsed<NameMatcher> {
        if self.scanner.take_symbol("*") {
            return Ok(NameMatcher::All);
        }
        self.scanner.pattern()?.map_or_else(
            || self.scanner.identifier().map(NameMatcher::One),
            |pattern| Ok(NameMatcher::Like(pattern)),
        )
    }

    fn cast(&mut self) -> Parsed<Cast> {
        if !self.scanner.take_symbol("::") {
            return Ok(Cast::Any);
        }
        match [
            ("tag", Cast::Tag),
            ("field", Cast::Field),
            ("float", Cast::Field),
        ]
        .into_iter()
        .find(|(word, _)| self.scanner.take_keywords(word))
        {
            Some((_, cast)) => Ok(cast),
            None => self
                .scanner
                .expected("tag, field or float (other casts are not supported)"),
        }
    }
}
