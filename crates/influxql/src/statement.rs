//! Parses statements.

use formats::lines::DEFAULT_POLICY;
use series::{Number, Value, Zone};

use crate::{
    expression::Parser,
    math,
    scanner::Parsed,
    syntax::{Expr, Fill, LimitOffset, NameMatcher, Select, Show, ShowKind, Statement},
};

const MAX_BYTES: usize = 256 << 10;
const MAX_STATEMENTS: usize = 64;

/// `params` is a JSON object with the values of `$names`.
pub fn parse(text: &str, params: Option<&str>) -> Parsed<Vec<Statement>> {
    if text.len() + params.map_or(0, str::len) > MAX_BYTES {
        return Err("a query takes at most 256 KiB".into());
    }
    let mut parser = Parser::new(text, params)?;
    let mut statements = Vec::new();
    while statements.len() < MAX_STATEMENTS {
        statements.push(parser.statement()?);
        if !parser.scanner.peek().is_empty() {
            parser.scanner.expect_symbol(";")?;
        }
        while parser.scanner.take_symbol(";") {}
        if parser.scanner.peek().is_empty() {
            return Ok(statements);
        }
    }
    Err(format!("a query has at most {MAX_STATEMENTS} statements"))
}

impl Parser<'_> {
    fn statement(&mut self) -> Parsed<Statement> {
        let scanner = &mut self.scanner;
        if scanner.take_keywords("SELECT") {
            Ok(Statement::Select(Box::new(self.select()?)))
        } else if scanner.take_keywords("SHOW DATABASES") {
            Ok(Statement::ShowDatabases)
        } else if scanner.take_keywords("SHOW") {
            self.show().map(Statement::Show)
        } else if scanner.take_keywords("CREATE DATABASE") {
            scanner.identifier()?;
            if scanner.take_keywords("WITH") {
                return Err(
                    "CREATE DATABASE ... WITH is not supported; set the domain's `retention`"
                        .into(),
                );
            }
            Ok(Statement::CreateDatabase)
        } else {
            scanner.expected("SELECT or SHOW (other statements are not supported)")
        }
    }

    fn show(&mut self) -> Parsed<Show> {
        let subjects = [
            ("RETENTION POLICIES", ShowKind::RetentionPolicies),
            ("MEASUREMENTS", ShowKind::Measurements),
            ("SERIES", ShowKind::Series),
            ("FIELD KEYS", ShowKind::FieldKeys),
            ("TAG KEYS", ShowKind::TagKeys),
            ("TAG VALUES", ShowKind::TagValues(Vec::new(), true)),
        ];
        let Some((_, mut subject)) = subjects
            .into_iter()
            .find(|(words, _)| self.scanner.take_keywords(words))
        else {
            return self.scanner.expected(
                "DATABASES, RETENTION POLICIES, MEASUREMENTS, SERIES, FIELD KEYS, TAG KEYS or TAG VALUES \
                 (the others are not supported)",
            );
        };
        let mut database = self
            .scanner
            .take_keywords("ON")
            .then(|| self.scanner.identifier())
            .transpose()?;
        let is_limited = if self.scanner.take_keywords("WITH MEASUREMENT") {
            self.scanner.take_symbol("=~") || self.scanner.expect_symbol("=").map(|()| true)?
        } else {
            self.scanner.take_keywords("FROM")
        };
        let (policy, measurements) = if is_limited {
            self.sources(&mut database)?
        } else {
            (None, vec![NameMatcher::All])
        };
        if let ShowKind::TagValues(keys, are_wanted) = &mut subject {
            self.scanner.expect_keywords("WITH KEY")?;
            if self.scanner.take_keywords("IN") {
                self.scanner.expect_symbol("(")?;
                *keys = self.list(Self::names)?;
                self.scanner.expect_symbol(")")?;
            } else {
                let relation = ["=~", "=", "!~", "!=", "<>"]
                    .into_iter()
                    .find(|mark| self.scanner.take_symbol(mark));
                let Some(relation) = relation else {
                    return self.scanner.expected("IN, =, !=, =~ or !~");
                };
                (*keys, *are_wanted) = (vec![self.names()?], relation.starts_with('='));
            }
        }
        Ok(Show {
            subject,
            database,
            policy,
            measurements,
            condition: self.condition()?,
            rows: self.window("")?,
        })
    }

    fn select(&mut self) -> Parsed<Select> {
        let columns = self.list(|parser| {
            Ok((
                parser.expression()?,
                parser
                    .scanner
                    .take_keywords("AS")
                    .then(|| parser.scanner.identifier())
                    .transpose()?,
            ))
        })?;
        if self.scanner.take_keywords("INTO") {
            return Err("SELECT ... INTO is not supported".into());
        }
        self.scanner.expect_keywords("FROM")?;
        let mut database = None;
        let (policy, measurements) = self.sources(&mut database)?;
        let condition = self.condition()?;
        let mut interval = None;
        let mut dimensions = Vec::new();
        for dimension in if self.scanner.take_keywords("GROUP BY") {
            self.list(Self::expression)?
        } else {
            Vec::new()
        } {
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
        let fill = self.fill()?;
        let is_descending = self.order()?;
        let rows = self.window("")?;
        let series = self.window("S")?;
        let zone = self.zone()?;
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
    fn sources(
        &mut self,
        database: &mut Option<String>,
    ) -> Parsed<(Option<String>, Vec<NameMatcher>)> {
        let sources = self.list(|parser| {
            if parser.scanner.take_symbol("(") {
                return Err("subqueries are not supported".into());
            }
            let mut parts = vec![parser.names()?];
            while parts.len() < 3 && parser.scanner.take_symbol(".") {
                parts.push(if parser.scanner.peek().starts_with('.') {
                    NameMatcher::All
                } else {
                    parser.names()?
                });
            }
            Ok(parts)
        })?;
        for named in sources
            .iter()
            .filter(|parts| parts.len() == 3)
            .filter_map(|parts| parts[0].one())
        {
            if database.get_or_insert_with(|| named.to_owned()) != named {
                return Err("a statement over several databases is not supported".into());
            }
        }
        let policies: Vec<_> = sources
            .iter()
            .map(|parts| parts.iter().rev().nth(1).and_then(NameMatcher::one))
            .collect();
        let policy = policies
            .iter()
            .flatten()
            .next()
            .map(|name| (*name).to_owned());
        if policies
            .windows(2)
            .any(|pair| pair[0].unwrap_or(DEFAULT_POLICY) != pair[1].unwrap_or(DEFAULT_POLICY))
        {
            return Err("a statement over several retention policies is not supported".into());
        }
        Ok((
            policy,
            sources
                .into_iter()
                .filter_map(|mut parts| parts.pop())
                .collect(),
        ))
    }

    fn condition(&mut self) -> Parsed<Option<Expr>> {
        self.scanner
            .take_keywords("WHERE")
            .then(|| self.expression())
            .transpose()
    }

    /// The argument of a clause that looks like a call.
    fn clause(&mut self, name: &str) -> Parsed<Option<Expr>> {
        if !self.scanner.take_keywords(name) {
            return Ok(None);
        }
        self.scanner.expect_symbol("(")?;
        let argument = self.expression()?;
        self.scanner.expect_symbol(")").map(|()| Some(argument))
    }

    fn fill(&mut self) -> Parsed<Fill> {
        let Some(argument) = self.clause("fill")? else {
            return Ok(Fill::default());
        };
        let word = if let Expr::Names(NameMatcher::One(word), _) = &argument {
            word.to_lowercase()
        } else {
            String::new()
        };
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
        if !self.scanner.take_keywords("ORDER BY") {
            return Ok(false);
        }
        let has_name =
            !["asc", "desc"].contains(&self.scanner.peek_word().to_ascii_lowercase().as_str());
        if has_name && !self.scanner.identifier()?.eq_ignore_ascii_case("time") {
            return Err("only ORDER BY time is supported".into());
        }
        Ok(!self.scanner.take_keywords("ASC") && self.scanner.take_keywords("DESC"))
    }

    fn window(&mut self, prefix: &str) -> Parsed<LimitOffset> {
        let mut count = |word: &str| match self.scanner.take_keywords(&format!("{prefix}{word}")) {
            false => Ok(0),
            true => match self.scanner.number_or_duration()? {
                Some(Expr::Constant(Value::Number(Number::Int(count)))) => {
                    Ok(count.try_into().unwrap_or(usize::MAX))
                }
                _ => Err(format!("{prefix}{word} takes a whole number")),
            },
        };
        let limit = count("LIMIT")?;
        Ok(LimitOffset {
            limit: if limit == 0 { usize::MAX } else { limit },
            offset: count("OFFSET")?,
        })
    }

    fn zone(&mut self) -> Parsed<Zone> {
        match self.clause("tz")? {
            None => Ok(Zone::UTC),
            Some(Expr::Constant(Value::Text(name))) => name.parse(),
            Some(_) => Err("tz() takes a zone's name in single quotes".into()),
        }
    }
}
