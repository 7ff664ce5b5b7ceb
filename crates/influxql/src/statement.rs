//! Parses a query into statements.

use formats::lines::DEFAULT_POLICY;
use series::{Number, Value, Zone};

use crate::{
    expression::Parser,
    math,
    scanner::Parsed,
    syntax::{Expr, Fill, LimitOffset, NameMatcher, Nanos, Select, Show, ShowKind, Statement},
};

const MAX_BYTES: usize = 256 << 10;
const MAX_STATEMENTS: usize = 64;

/// Parses statements separated by `;`. `params` is a JSON object with the value of each `$name`.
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

/// The `FROM` clause.
struct Sources {
    policy: Option<String>,
    measurements: Vec<NameMatcher>,
}

/// The `GROUP BY` clause. See the fields of the same names in [`Select`].
#[derive(Default)]
struct GroupBy {
    interval: Option<(Nanos, Option<Expr>)>,
    dimensions: Vec<NameMatcher>,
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
        let kinds = [
            ("RETENTION POLICIES", ShowKind::RetentionPolicies),
            ("MEASUREMENTS", ShowKind::Measurements),
            ("SERIES", ShowKind::Series),
            ("FIELD KEYS", ShowKind::FieldKeys),
            ("TAG KEYS", ShowKind::TagKeys),
            (
                "TAG VALUES",
                ShowKind::TagValues {
                    keys: Vec::new(),
                    is_negated: false,
                },
            ),
        ];
        let Some((_, mut kind)) = kinds
            .into_iter()
            .find(|(keywords, _)| self.scanner.take_keywords(keywords))
        else {
            return self.scanner.expected(
                "DATABASES, RETENTION POLICIES, MEASUREMENTS, SERIES, FIELD KEYS, TAG KEYS or TAG VALUES \
                 (the others are not supported)",
            );
        };
        let mut database = self.name_after("ON")?;
        let has_sources = if self.scanner.take_keywords("WITH MEASUREMENT") {
            if !self.scanner.take_symbol("=~") {
                self.scanner.expect_symbol("=")?;
            }
            true
        } else {
            self.scanner.take_keywords("FROM")
        };
        let Sources {
            policy,
            measurements,
        } = if has_sources {
            self.sources(&mut database)?
        } else {
            Sources {
                policy: None,
                measurements: vec![NameMatcher::All],
            }
        };
        if matches!(kind, ShowKind::TagValues { .. }) {
            kind = self.with_key()?;
        }
        Ok(Show {
            kind,
            database,
            policy,
            measurements,
            condition: self.condition()?,
            rows: self.limit_offset("")?,
        })
    }

    /// Parses the `WITH KEY` clause of `SHOW TAG VALUES`.
    fn with_key(&mut self) -> Parsed<ShowKind> {
        self.scanner.expect_keywords("WITH KEY")?;
        if self.scanner.take_keywords("IN") {
            self.scanner.expect_symbol("(")?;
            let keys = self.list(Self::names)?;
            self.scanner.expect_symbol(")")?;
            return Ok(ShowKind::TagValues {
                keys,
                is_negated: false,
            });
        }
        let operator = ["=~", "=", "!~", "!=", "<>"]
            .into_iter()
            .find(|symbol| self.scanner.take_symbol(symbol));
        let Some(operator) = operator else {
            return self.scanner.expected("IN, =, !=, =~ or !~");
        };
        Ok(ShowKind::TagValues {
            keys: vec![self.names()?],
            is_negated: !operator.starts_with('='),
        })
    }

    /// Parses an optional clause that consists of `keyword` and a name.
    fn name_after(&mut self, keyword: &str) -> Parsed<Option<String>> {
        self.scanner
            .take_keywords(keyword)
            .then(|| self.scanner.identifier())
            .transpose()
    }

    fn select(&mut self) -> Parsed<Select> {
        let columns = self.list(|parser| Ok((parser.expression()?, parser.name_after("AS")?)))?;
        if self.scanner.take_keywords("INTO") {
            return Err("SELECT ... INTO is not supported".into());
        }
        self.scanner.expect_keywords("FROM")?;
        let mut database = None;
        let Sources {
            policy,
            measurements,
        } = self.sources(&mut database)?;
        let condition = self.condition()?;
        let GroupBy {
            interval,
            dimensions,
        } = self.group_by()?;
        let fill = self.fill()?;
        let is_descending = self.order_by()?;
        let rows = self.limit_offset("")?;
        let series = self.limit_offset("S")?;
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

    fn group_by(&mut self) -> Parsed<GroupBy> {
        let mut group_by = GroupBy::default();
        if !self.scanner.take_keywords("GROUP BY") {
            return Ok(group_by);
        }
        for dimension in self.list(Self::expression)? {
            match dimension {
                Expr::Call(name, arguments) if name == "time" && group_by.interval.is_none() => {
                    group_by.interval = Some(time_arguments(&arguments)?);
                }
                time if time.is_time() => {
                    return Err("write GROUP BY time with a duration, as in time(5m)".into());
                }
                Expr::Names(names, _) => group_by.dimensions.push(names),
                _ => return Err("GROUP BY takes tags, and time() once".into()),
            }
        }
        Ok(group_by)
    }

    /// Parses a list of sources, which must agree on the database and the retention policy.
    /// Sets `database` if a source names one.
    fn sources(&mut self, database: &mut Option<String>) -> Parsed<Sources> {
        let sources = self.list(Self::source)?;
        for parts in &sources {
            if let [NameMatcher::Exact(named), _, _] = parts.as_slice()
                && database.get_or_insert_with(|| named.clone()) != named
            {
                return Err("a statement over several databases is not supported".into());
            }
        }
        let policies: Vec<_> = sources
            .iter()
            .map(|parts| parts.iter().rev().nth(1).and_then(NameMatcher::exact_name))
            .collect();
        let has_several_policies = policies
            .windows(2)
            .any(|pair| pair[0].unwrap_or(DEFAULT_POLICY) != pair[1].unwrap_or(DEFAULT_POLICY));
        if has_several_policies {
            return Err("a statement over several retention policies is not supported".into());
        }
        let policy = policies.into_iter().flatten().next().map(str::to_owned);
        let measurements = sources
            .into_iter()
            .filter_map(|mut parts| parts.pop())
            .collect();
        Ok(Sources {
            policy,
            measurements,
        })
    }

    /// Parses `MEASUREMENT`, `POLICY.MEASUREMENT` or `DATABASE.POLICY.MEASUREMENT` into its parts.
    fn source(&mut self) -> Parsed<Vec<NameMatcher>> {
        if self.scanner.take_symbol("(") {
            return Err("subqueries are not supported".into());
        }
        let mut parts = vec![self.names()?];
        while parts.len() < 3 && self.scanner.take_symbol(".") {
            // `DATABASE..MEASUREMENT` leaves the policy out.
            let is_omitted = self.scanner.peek().starts_with('.');
            parts.push(if is_omitted {
                NameMatcher::All
            } else {
                self.names()?
            });
        }
        Ok(parts)
    }

    fn condition(&mut self) -> Parsed<Option<Expr>> {
        self.scanner
            .take_keywords("WHERE")
            .then(|| self.expression())
            .transpose()
    }

    /// Parses an optional clause such as `fill(0)` or `tz('UTC')`, and returns its argument.
    fn call_argument(&mut self, name: &str) -> Parsed<Option<Expr>> {
        if !self.scanner.take_keywords(name) {
            return Ok(None);
        }
        self.scanner.expect_symbol("(")?;
        let argument = self.expression()?;
        self.scanner.expect_symbol(")").map(|()| Some(argument))
    }

    fn fill(&mut self) -> Parsed<Fill> {
        let Some(argument) = self.call_argument("fill")? else {
            return Ok(Fill::default());
        };
        let word = if let Expr::Names(NameMatcher::Exact(word), _) = &argument {
            word.to_lowercase()
        } else {
            String::new()
        };
        Ok(match (word.as_str(), math::constant(&argument)) {
            ("null", _) => Fill::Null,
            ("none", _) => Fill::None,
            ("previous", _) => Fill::Previous,
            ("linear", _) => Fill::Linear,
            (_, Some(number @ Value::Number(_))) => Fill::Value(number),
            _ => return Err("fill() takes null, none, previous, linear or a number".into()),
        })
    }

    /// Parses an optional `ORDER BY`, and returns whether the order is descending.
    fn order_by(&mut self) -> Parsed<bool> {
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

    /// Parses `LIMIT` and `OFFSET`, or `SLIMIT` and `SOFFSET` if `prefix` is `S`.
    fn limit_offset(&mut self, prefix: &str) -> Parsed<LimitOffset> {
        let limit = self.count_after(&format!("{prefix}LIMIT"))?;
        let offset = self.count_after(&format!("{prefix}OFFSET"))?;
        Ok(LimitOffset {
            limit: if limit == 0 { usize::MAX } else { limit },
            offset,
        })
    }

    /// Parses `keyword` and a whole number. Returns 0 if the clause is absent.
    fn count_after(&mut self, keyword: &str) -> Parsed<usize> {
        if !self.scanner.take_keywords(keyword) {
            return Ok(0);
        }
        match self.scanner.number_or_duration()? {
            Some(Expr::Constant(Value::Number(Number::Int(count)))) => {
                Ok(count.try_into().unwrap_or(usize::MAX))
            }
            _ => Err(format!("{keyword} takes a whole number")),
        }
    }

    fn zone(&mut self) -> Parsed<Zone> {
        match self.call_argument("tz")? {
            None => Ok(Zone::UTC),
            Some(Expr::Constant(Value::Text(name))) => name.parse(),
            Some(_) => Err("tz() takes a zone's name in single quotes".into()),
        }
    }
}

/// The bucket length and the optional offset in `GROUP BY time()`.
fn time_arguments(arguments: &[Expr]) -> Parsed<(Nanos, Option<Expr>)> {
    match arguments {
        [Expr::Duration(length @ 1..)] => Ok((*length, None)),
        [Expr::Duration(length @ 1..), offset] => Ok((*length, Some(offset.clone()))),
        _ => Err("time() takes a duration above zero and perhaps an offset, as in time(5m)".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::{Cast, Comparison, SECOND};

    fn parse_select(text: &str, params: Option<&str>) -> Select {
        match parse(text, params).unwrap().remove(0) {
            Statement::Select(select) => *select,
            other => panic!("not a SELECT: {other:?}"),
        }
    }

    #[test]
    fn parses_a_query_of_a_grafana_panel() {
        let text = r#"SELECT MEAN("temp") AS "t" FROM "autogen"."room"
    WHERE ("host"::tag =~ /^(a|b)$/) AND time >= now() - 6h and time <= now()
    GROUP BY time(5m), "host"::tag fill(previous) ORDER BY time DESC LIMIT 10 SOFFSET 2"#;
        let select = parse_select(text, None);
        let [(Expr::Call(function, _), Some(alias))] = &select.columns[..] else {
            panic!("{:?}", select.columns)
        };
        assert_eq!(function, "mean");
        assert_eq!(alias, "t");
        assert_eq!(select.policy.as_deref(), Some("autogen"));
        assert_eq!(select.measurements[0].exact_name(), Some("room"));
        assert!(matches!(select.interval, Some((length, None)) if length == 300 * SECOND));
        assert_eq!(select.dimensions[0].exact_name(), Some("host"));
        assert!(matches!(select.fill, Fill::Previous));
        assert!(select.is_descending);
        assert_eq!((select.rows.limit, select.rows.offset), (10, 0));
        assert_eq!((select.series.limit, select.series.offset), (usize::MAX, 2));

        let Some(Expr::And(parts)) = &select.condition else {
            panic!("{:?}", select.condition)
        };
        assert_eq!(parts.len(), 3);
        let Expr::Compare(Comparison::Matches, sides) = &parts[0] else {
            panic!("{parts:?}")
        };
        assert!(matches!(sides[0], Expr::Names(_, Cast::Tag)));
    }

    #[test]
    fn parses_the_query_of_a_template_variable() {
        let text = r#"SHOW TAG VALUES ON "farm" FROM "room" WITH KEY != "host"; show databases;"#;
        let statements = parse(text, None).unwrap();
        let [Statement::Show(show), Statement::ShowDatabases] = &statements[..] else {
            panic!("{statements:?}")
        };
        assert_eq!(show.database.as_deref(), Some("farm"));
        let ShowKind::TagValues { keys, is_negated } = &show.kind else {
            panic!("{show:?}")
        };
        assert_eq!(keys[0].exact_name(), Some("host"));
        assert!(is_negated);
    }

    #[test]
    fn arithmetic_follows_precedence_and_takes_parameters() {
        let select = parse_select("SELECT 20 - 2 * $n - 1 FROM farm..room", Some(r#"{"n":3}"#));
        assert_eq!(math::constant(&select.columns[0].0), Some(13_u64.into()));
        assert_eq!(select.database.as_deref(), Some("farm"));
        assert_eq!(select.policy, None);
    }

    #[test]
    fn a_refusal_says_what_is_wrong() {
        let nested = format!("SELECT {}v{} FROM m", "(".repeat(48), ")".repeat(48));
        let too_many = "SHOW DATABASES;".repeat(MAX_STATEMENTS + 1);
        for (text, cause) in [
            ("SELECT v", "found the end, expected FROM at line 1, char 9"),
            ("DROP SERIES", "found `DROP`, expected SELECT or SHOW"),
            ("SELECT v INTO n FROM m", "INTO is not supported"),
            ("SELECT v FROM (SELECT v FROM m)", "subqueries"),
            ("SELECT v FROM a.m, b.m", "several retention policies"),
            ("SELECT v FROM a..m, b..m", "several databases"),
            ("SELECT v FROM m GROUP BY time(0s)", "a duration above zero"),
            ("SELECT v FROM m ORDER BY v", "only ORDER BY time"),
            ("SELECT v FROM m LIMIT 1.5", "LIMIT takes a whole number"),
            ("SELECT v FROM m WHERE a = 'b", "expected a closing '"),
            ("SELECT v FROM m WHERE a = $b", "missing parameter: `b`"),
            (nested.as_str(), "at most 48 levels"),
            (too_many.as_str(), "at most 64 statements"),
        ] {
            let error = parse(text, None).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
