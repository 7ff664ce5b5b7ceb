//! `WHERE`, taken apart into a range of time and a test of tags and fields.

use std::collections::BTreeSet;

use jiff::Timestamp;
use series::{
    Number, Range, Value, Zone, quote,
    time::{from_nanos, parse_bound},
};

use crate::syntax::{Cast, Comparison, Expr, NameMatcher, Nanos, Operator};

/// The compiled bytes of the regular expressions on fields, times the bytes of one text.
const MAX_MATCHING: usize = 1 << 30;

/// A value by its name, or `None` if that is not known yet.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Value>;

pub struct Condition {
    pub range: Range,
    /// All must hold. Each name in them is cast to a tag or a field.
    tests: Vec<Expr>,
    /// The fields that the tests read.
    pub fields: BTreeSet<String>,
    /// Names without a cast that were taken for tags, since they are compared with text.
    pub assumed_tags: BTreeSet<String>,
    /// The compiled size of the regular expressions on fields.
    matching: usize,
}

/// What a statement's times are relative to.
pub struct TimeContext<'a> {
    pub now: Timestamp,
    pub zone: &'a Zone,
}

impl TimeContext<'_> {
    pub fn instant(&self, expr: &Expr) -> Result<Nanos, String> {
        let nanos = match expr {
            Expr::Duration(nanos) | Expr::Constant(Value::Number(Number::Int(nanos))) => {
                Some(*nanos)
            }
            Expr::Constant(Value::Text(text)) if text.contains('-') => {
                Some(parse_bound(text, self.zone, self.now)?.as_nanosecond())
            }
            Expr::Call(name, arguments) if name == "now" && arguments.is_empty() => {
                Some(self.now.as_nanosecond())
            }
            Expr::Math(operator, sides) => {
                let left = self.instant(&sides[0])?;
                let right = self.instant(&sides[1])?;
                match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Subtract => left.checked_sub(right),
                    Operator::Multiply => left.checked_mul(right),
                    Operator::Divide => left.checked_div(right),
                    _ => None,
                }
            }
            _ => None,
        };
        let advice = "a time is now(), a number with a unit such as 1767225600000ms, or RFC 3339 in single quotes";
        Ok(from_nanos(nanos.ok_or(advice)?).as_nanosecond())
    }
}

impl Condition {
    /// `known_fields` are fields wherever they stand without a cast.
    pub fn new(
        expr: Option<&Expr>,
        clock: &TimeContext<'_>,
        known_fields: &BTreeSet<String>,
    ) -> Result<Self, String> {
        let (tests, fields, doubtful) = Default::default();
        let mut condition = Self {
            range: Range::ALL,
            tests,
            fields,
            assumed_tags: doubtful,
            matching: 0,
        };
        let mut left = Vec::from_iter(expr.cloned());
        while let Some(expr) = left.pop() {
            match expr {
                Expr::All(parts) => left.extend(parts),
                Expr::Compare(relation, sides) if sides[0].is_time() => {
                    condition.bound(relation, clock.instant(&sides[1])?)?
                }
                Expr::Compare(relation, sides) if sides[1].is_time() => {
                    condition.bound(relation.mirrored(), clock.instant(&sides[0])?)?;
                }
                mut test => {
                    condition.settle_test(&mut test, known_fields)?;
                    condition.tests.push(test);
                }
            }
        }
        Ok(condition)
    }

    fn bound(&mut self, relation: Comparison, at: Nanos) -> Result<(), String> {
        let (range, at, after) = (self.range, from_nanos(at), from_nanos(at + 1));
        self.range = match relation {
            Comparison::Equal => range.since(at).before(after),
            Comparison::Less => range.before(at),
            Comparison::AtMost => range.before(after),
            Comparison::Greater => range.since(after),
            Comparison::AtLeast => range.since(at),
            _ => {
                return Err(
                    "time is compared by =, <, <=, > or >=; others are not supported".into(),
                );
            }
        };
        Ok(())
    }

    fn settle_test(&mut self, test: &mut Expr, known: &BTreeSet<String>) -> Result<(), String> {
        match test {
            Expr::All(parts) | Expr::Any(parts) => parts
                .iter_mut()
                .try_for_each(|part| self.settle_test(part, known)),
            Expr::Constant(Value::Bool(_)) => Ok(()),
            Expr::Compare(Comparison::Matches | Comparison::Mismatches, sides) => {
                let [subject, Expr::Names(NameMatcher::Like(pattern), _)] = &mut **sides else {
                    return Err("=~ and !~ take a regular expression, such as /^a/".into());
                };
                self.settle_value(subject, true, known)?;
                if !matches!(subject, Expr::Names(_, Cast::Tag)) {
                    if pattern.is_large {
                        return Err(
                            "so large a regular expression is supported only on tags".into()
                        );
                    }
                    self.matching += pattern.size;
                }
                Ok(())
            }
            Expr::Compare(_, sides) => {
                let is_textual = sides
                    .iter()
                    .any(|side| matches!(side, Expr::Constant(Value::Text(_))));
                sides
                    .iter_mut()
                    .try_for_each(|side| self.settle_value(side, is_textual, known))
            }
            _ => Err("a condition is a comparison, such as \"host\" = 'a'".into()),
        }
    }

    fn settle_value(
        &mut self,
        expr: &mut Expr,
        is_textual: bool,
        known: &BTreeSet<String>,
    ) -> Result<(), String> {
        match expr {
            time if time.is_time() => {
                return Err(
                    "a condition on time inside OR or in arithmetic is not supported".into(),
                );
            }
            Expr::Constant(_) | Expr::Names(NameMatcher::One(_), Cast::Tag) => {}
            Expr::Names(NameMatcher::One(name), cast @ Cast::Any)
                if is_textual && !known.contains(name) =>
            {
                *cast = Cast::Tag;
                self.assumed_tags.insert(name.clone());
            }
            Expr::Names(NameMatcher::One(name), cast) => {
                *cast = Cast::Field;
                self.fields.insert(name.clone());
            }
            Expr::Math(_, sides) => sides
                .iter_mut()
                .try_for_each(|side| self.settle_value(side, false, known))?,
            Expr::Call(name, _) => {
                return Err(format!(
                    "the function {} is not supported in a condition",
                    quote(name)
                ));
            }
            _ => {
                return Err(
                    "a condition compares tags, fields, numbers and text; use =~ for a regular expression".into()
                );
            }
        }
        Ok(())
    }

    /// Whether its regular expressions would take too long over this value.
    pub fn is_too_long(&self, field: &str, value: &Value) -> bool {
        matches!(value, Value::Text(text) if text.len() * self.matching > MAX_MATCHING)
            && self.fields.contains(field)
    }

    /// `None` if that depends on a value that is not known yet.
    pub fn evaluate(&self, tag: Lookup<'_>, field: Lookup<'_>) -> Option<bool> {
        settled_by(false, &self.tests, tag, field)
    }

    /// The values of which `thing` must have one, if the condition says so outright.
    pub fn things(&self) -> Option<Vec<&str>> {
        self.tests.iter().find_map(named_things)
    }
}

fn named_things(test: &Expr) -> Option<Vec<&str>> {
    match test {
        Expr::Any(parts) => parts
            .iter()
            .map(named_things)
            .collect::<Option<Vec<_>>>()
            .map(|names| names.concat()),
        Expr::Compare(Comparison::Equal, sides) => match &**sides {
            [
                Expr::Names(tag, Cast::Tag),
                Expr::Constant(Value::Text(name)),
            ] if tag.matches("thing") => Some(vec![name]),
            _ => None,
        },
        _ => None,
    }
}

/// One part that comes to `decisive` settles them all.
fn settled_by(decisive: bool, parts: &[Expr], tag: Lookup<'_>, field: Lookup<'_>) -> Option<bool> {
    let mut all = Some(!decisive);
    for part in parts {
        match test(part, tag, field) {
            Some(result) if result == decisive => return Some(decisive),
            Some(_) => {}
            None => all = None,
        }
    }
    all
}

fn test(expr: &Expr, tag: Lookup<'_>, field: Lookup<'_>) -> Option<bool> {
    match expr {
        Expr::All(parts) => settled_by(false, parts, tag, field),
        Expr::Any(parts) => settled_by(true, parts, tag, field),
        Expr::Compare(relation, sides) => Some(match (value(&sides[0], tag, field)?, &sides[1]) {
            (Value::Text(text), Expr::Names(like @ NameMatcher::Like(_), _)) => {
                like.matches(&text) == (*relation == Comparison::Matches)
            }
            (left, right) => relation.evaluate(&left, &value(right, tag, field)?),
        }),
        other => Some(value(other, tag, field)? == Value::Bool(true)),
    }
}

fn value(expr: &Expr, tag: Lookup<'_>, field: Lookup<'_>) -> Option<Value> {
    match expr {
        Expr::Constant(value) => Some(value.clone()),
        Expr::Names(NameMatcher::One(name), Cast::Tag) => tag(name),
        Expr::Names(NameMatcher::One(name), _) => field(name),
        Expr::Math(operator, sides) => Some(operator.apply(
            &value(&sides[0], tag, field)?,
            &value(&sides[1], tag, field)?,
        )),
        _ => Some(Value::Null),
    }
}
