//! Parses statements.

use formats::lines::DEFAULT_POLICY;
use series::{Number, Value, Zone};

use crate::{
    expression::Parser,
    math,
    scanner::Parsed,
    syntax::{Expr, Fill, Names, Select, Show, Statement, Subject, Window},
};

const MOST_BYTES: usize = 256 << 10;
const MOST_STATEMENTS: usize = 64;

/// `params` is a JSON object with the values of `$names`.
pub fn parse(text: &str, params: Option<&str>) -> Parsed<Vec<Statement>> {
    if text.len() + params.map_or(0, str::len) > MOST_BYTES {
        return Err("a query takes at most 256 KiB".into());
    }
    let (mut parser, mut statements) = (Parser::new(text, params)?, Vec::new());
    while statements.len() < MOST_STATEMENTS {
        statements.push(parser.statement()?);
        if !parser.scanner.peek().is_empty() {
            parser.scanner.expect_mark(";")?;
        }
        while parser.scanner.mark(";") {}
        if parser.scanner.peek().is_empty() {
            return Ok(statements);
        }
    }
    Err(format!("a query has at most {MOST_STATEMENTS} statements"))
}

impl Parser<'_> {
    fn statement(&mut self) -> Parsed<Statement> {
        let scanner = &mut self.scanner;
        if scanner.words("SELECT") {
            Ok(Statement::Select(Box::new(self.select()?)))
        } else if scanner.words("SHOW DATABASES") {
            Ok(Statement::ShowDatabases)
        } else if scanner.words("SHOW") {
            self.show().map(Statement::Show)
        } else if scanner.words("CREATE DATABASE") {
            scanner.identifier()?;
            if scanner.words("WITH") {
                return Err("CREATE DATABASE ... WITH is not supported; set the domain's `retention`".into());
            }
            Ok(Statement::CreateDatabase)
        } else {
            scanner.expected("SELECT or SHOW (other statements are not supported)")
        }
    }

    fn show(&mut self) -> Parsed<Show> {
        let subjects = [
            ("RETENTION POLICIES", Subject::RetentionPolicies),
            ("MEASUREMENTS", Subject::Measurements),
            ("SERIES", Subject::Series),
            ("FIELD KEYS", Subject::FieldKeys),
            ("TAG KEYS", Subject::TagKeys),
            ("TAG VALUES", Subject::TagValues(Vec::new(), true)),
        ];
        let Some((_, mut subject)) = subjects.into_iter().find(|(words, _)| self.scanner.words(words)) else {
            return self.scanner.expected(
                "DATABASES, RETENTION POLICIES, MEASUREMENTS, SERIES, FIELD KEYS, TAG KEYS or TAG VALUES \
                 (the others are not supported)",
            );
        };
        let mut database = self.scanner.words("ON").then(|| self.scanner.identifier()).transpose()?;
        let is_limited = if self.scanner.words("WITH MEASUREMENT") {
            self.scanner.mark("=~") || self.scanner.expect_mark("=").map(|()| true)?
        } else {
            self.scanner.words("FROM")
        };
        let (policy, measurements) = if is_limited { self.sources(&mut database)? } else { (None, vec![Names::All]) };
        if let Subject::TagValues(keys, are_wanted) = &mut subject {
            self.scanner.expect_words("WITH KEY")?;
            if self.scanner.words("IN") {
                self.scanner.expect_mark("(")?;
                *keys = self.list(Self::names)?;
                self.scanner.expect_mark(")")?;
            } else {
                let relation = ["=~", "=", "!~", "!=", "<>"].into_iter().find(|mark| self.scanner.mark(mark));
                let Some(relation) = relation else { return self.scanner.expected("IN, =, !=, =~ or !~") };
                (*keys, *are_wanted) = (vec![self.names()?], relation.starts_with('='));
            }
        }
        Ok(Show { subject, database, policy, measurements, condition: self.condition()?, rows: self.window("")? })
    }

    fn select(&mut self) -> Parsed<Select> {
        let columns = self.list(|parser| {
            Ok((parser.expression()?, parser.scanner.words("AS").then(|| parser.scanner.identifier()).transpose()?))
        })?;
        if self.scanner.words("INTO") {
            return Err("SELECT ... INTO is not supported".into());
        }
        self.scanner.expect_words("FROM")?;
        let mut database = None;
        let (policy, measurements) = self.sources(&mut database)?;
        let condition = self.condition()?;
        let (mut interval, mut dimensions) = (None, Vec::new());
        for dimension in if self.scanner.words("GROUP BY") { self.list(Self::expression)? } else { Vec::new() } {
            match dimension {
                Expr::Call(name, arguments) if name == "time" && interval.is_none() => match arguments.as_slice() {
                    [Expr::Duration(length @ 1..), offset @ ..] if offset.len() <= 1 => {
                        interval = Some((*length, offset.first().cloned()));
                    }
                    _ => return Err("time() takes a duration above zero and perhaps an offset, as in time(5m)".into()),
                },
                time if time.is_time() => return Err("write GROUP BY time with a duration, as in time(5m)".into()),
                Expr::Names(names, _) => dimensions.push(names),
                _ => return Err("GROUP BY takes tags, and time() once".into()),
            }
        }
        let (fill, is_descending) = (self.fill()?, self.order()?);
        let (rows, series, zone) = (self.window("")?, self.window("S")?, self.zone()?);
        Ok(Select {
            columns,
            database,
            policy,
            measurements,
            condition,
            interval,
            dimensions,
            fill,
            is_descending,
            rows,
            series,
            zone,
        })
    }

    /// Each is `MEASUREMENT`, `POLICY.MEASUREMENT` or `DATABASE.POLICY.MEASUREMENT`. Returns their policy too.
    fn sources(&mut self, database: &mut Option<String>) -> Parsed<(Option<String>, Vec<Names>)> {
        let sources = self.list(|parser| {
            if parser.scanner.mark("(") {
                return Err("subqueries are not supported".into());
            }
            let mut parts = vec![parser.names()?];
            while parts.len() < 3 && parser.scanner.mark(".") {
                parts.push(if parser.scanner.peek().starts_with('.') { Names::All } else { parser.names()? });
            }
            Ok(parts)
        })?;
        for named in sources.iter().filter(|parts| parts.len() == 3).filter_map(|parts| parts[0].one()) {
            if database.get_or_insert_with(|| named.to_owned()) != named {
                return Err("a statement over several databases is not supported".into());
            }
        }
        let policies: Vec<_> = sources.iter().map(|parts| parts.iter().rev().nth(1).and_then(Names::one)).collect();
        let policy = policies.iter().flatten().next().map(|name| (*name).to_owned());
        if policies.windows(2).any(|pair| pair[0].unwrap_or(DEFAULT_POLICY) != pair[1].unwrap_or(DEFAULT_POLICY)) {
            return Err("a statement over several retention policies is not supported".into());
        }
        Ok((policy, sources.into_iter().filter_map(|mut parts| parts.pop()).collect()))
    }

    fn condition(&mut self) -> Parsed<Option<Expr>> {
        self.scanner.words("WHERE").then(|| self.expression()).transpose()
    }

    /// The argument of a clause that looks like a call.
    fn clause(&mut self, name: &str) -> Parsed<Option<Expr>> {
        if !self.scanner.words(name) {
            return Ok(None);
        }
        self.scanner.expect_mark("(")?;
        let argument = self.expression()?;
        self.scanner.expect_mark(")").map(|()| Some(argument))
    }

    fn fill(&mut self) -> Parsed<Fill> {
        let Some(argument) = self.clause("fill")? else { return Ok(Fill::default()) };
        let word = if let Expr::Names(Names::One(word), _) = &argument { word.to_lowercase() } else { String::new() };
        Ok(match (word.as_str(), math::constant(&argument)) {
            ("null", _) => Fill::Null,
            ("none", _) => Fill::None,
            ("previous", _) => Fill::Previous,
            ("linear", _) => Fill::Linear,
            (_, Some(number @ Value::Number(_))) => Fill::With(number),
            _ => return Err("fill() takes null, none, previous, linear or a number".into()),
        })
    }

    fn order(&mut self) -> Parsed<bool> {
        if !self.scanner.words("ORDER BY") {
            return Ok(false);
        }
        let has_name = !["asc", "desc"].contains(&self.scanner.peek_word().to_ascii_lowercase().as_str());
        if has_name && !self.scanner.identifier()?.eq_ignore_ascii_case("time") {
            return Err("only ORDER BY time is supported".into());
        }
        Ok(!self.scanner.words("ASC") && self.scanner.words("DESC"))
    }

    fn window(&mut self, prefix: &str) -> Parsed<Window> {
        let mut count = |word: &str| match self.scanner.words(&format!("{prefix}{word}")) {
            false => Ok(0),
            true => match self.scanner.quantity()? {
                Some(Expr::Constant(Value::Number(Number::Int(count)))) => Ok(count.try_into().unwrap_or(usize::MAX)),
                _ => Err(format!("{prefix}{word} takes a whole number")),
            },
        };
        let limit = count("LIMIT")?;
        Ok(Window { limit: if limit == 0 { usize::MAX } else { limit }, offset: count("OFFSET")? })
    }

    fn zone(&mut self) -> Parsed<Zone> {
        match self.clause("tz")? {
            None => Ok(Zone::UTC),
            Some(Expr::Constant(Value::Text(name))) => name.parse(),
            Some(_) => Err("tz() takes a zone's name in single quotes".into()),
        }
    }
}
