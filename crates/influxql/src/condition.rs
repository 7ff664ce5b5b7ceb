//! Splits a `WHERE` clause into a time range and predicates on tags and fields.

use std::collections::BTreeSet;

use jiff::Timestamp;
use series::{
    Number, Range, Value, Zone, quote,
    time::{from_nanos, parse_bound},
};

use crate::syntax::{Cast, Comparison, Expr, NameMatcher, Nanos, Operator};

/// Limits the compiled bytes of all regular expressions on fields, multiplied by the bytes of one
/// text value. Matching takes time in proportion to that product.
const MAX_REGEX_COST: usize = 1 << 30;

/// Looks up a tag or a field by name. Returns `None` if the value is not known yet.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Value>;

/// A checked `WHERE` clause.
pub struct Condition {
    pub range: Range,
    /// All predicates must be true. Every name in them has a cast to a tag or a field.
    predicates: Vec<Expr>,
    /// The fields that the predicates read.
    pub fields: BTreeSet<String>,
    /// Names without a cast that are assumed to be tags, because they are compared with text.
    pub assumed_tags: BTreeSet<String>,
    /// The compiled size of the regular expressions on fields.
    regex_bytes: usize,
}

/// The current time and the time zone, which resolve `now()` and local times in a statement.
pub struct TimeContext<'a> {
    pub now: Timestamp,
    pub zone: &'a Zone,
}

impl TimeContext<'_> {
    /// Evaluates a time expression such as `now() - 6h`.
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
        let expected = "a time is now(), a number with a unit such as 1767225600000ms, or RFC 3339 in single quotes";
        Ok(from_nanos(nanos.ok_or(expected)?).as_nanosecond())
    }
}

impl Condition {
    /// A name in `known_fields` that has no cast is a field, even where it is compared with text.
    pub fn new(
        expr: Option<&Expr>,
        time_context: &TimeContext<'_>,
        known_fields: &BTreeSet<String>,
    ) -> Result<Self, String> {
        let mut condition = Self {
            range: Range::ALL,
            predicates: Vec::new(),
            fields: BTreeSet::new(),
            assumed_tags: BTreeSet::new(),
            regex_bytes: 0,
        };
        let mut pending = Vec::from_iter(expr.cloned());
        while let Some(expr) = pending.pop() {
            match expr {
                Expr::And(parts) => pending.extend(parts),
                Expr::Compare(comparison, sides) if sides[0].is_time() => {
                    condition.narrow_range(comparison, time_context.instant(&sides[1])?)?
                }
                Expr::Compare(comparison, sides) if sides[1].is_time() => {
                    condition
                        .narrow_range(comparison.mirrored(), time_context.instant(&sides[0])?)?;
                }
                mut predicate => {
                    condition.resolve_predicate(&mut predicate, known_fields)?;
                    condition.predicates.push(predicate);
                }
            }
        }
        Ok(condition)
    }

    fn narrow_range(&mut self, comparison: Comparison, at: Nanos) -> Result<(), String> {
        let range = self.range;
        let after = from_nanos(at + 1);
        let at = from_nanos(at);
        self.range = match comparison {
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

    /// Checks that a predicate is supported, and casts each name in it to a tag or a field.
    fn resolve_predicate(
        &mut self,
        predicate: &mut Expr,
        known_fields: &BTreeSet<String>,
    ) -> Result<(), String> {
        match predicate {
            Expr::And(parts) | Expr::Or(parts) => parts
                .iter_mut()
                .try_for_each(|part| self.resolve_predicate(part, known_fields)),
            Expr::Constant(Value::Bool(_)) => Ok(()),
            Expr::Compare(Comparison::Matches | Comparison::Mismatches, sides) => {
                let [subject, Expr::Names(NameMatcher::Regex(pattern), _)] = &mut **sides else {
                    return Err("=~ and !~ take a regular expression, such as /^a/".into());
                };
                self.resolve_operand(subject, true, known_fields)?;
                if !matches!(subject, Expr::Names(_, Cast::Tag)) {
                    if pattern.is_large {
                        return Err(
                            "so large a regular expression is supported only on tags".into()
                        );
                    }
                    self.regex_bytes += pattern.size;
                }
                Ok(())
            }
            Expr::Compare(_, sides) => {
                let is_compared_with_text = sides
                    .iter()
                    .any(|side| matches!(side, Expr::Constant(Value::Text(_))));
                sides.iter_mut().try_for_each(|side| {
                    self.resolve_operand(side, is_compared_with_text, known_fields)
                })
            }
            _ => Err("a condition is a comparison, such as \"host\" = 'a'".into()),
        }
    }

    fn resolve_operand(
        &mut self,
        expr: &mut Expr,
        is_compared_with_text: bool,
        known_fields: &BTreeSet<String>,
    ) -> Result<(), String> {
        match expr {
            time if time.is_time() => {
                return Err(
                    "a condition on time inside OR or in arithmetic is not supported".into(),
                );
            }
            Expr::Constant(_) | Expr::Names(NameMatcher::Exact(_), Cast::Tag) => {}
            Expr::Names(NameMatcher::Exact(name), cast @ Cast::Any)
                if is_compared_with_text && !known_fields.contains(name) =>
            {
                *cast = Cast::Tag;
                self.assumed_tags.insert(name.clone());
            }
            Expr::Names(NameMatcher::Exact(name), cast) => {
                *cast = Cast::Field;
                self.fields.insert(name.clone());
            }
            Expr::Math(_, sides) => sides
                .iter_mut()
                .try_for_each(|side| self.resolve_operand(side, false, known_fields))?,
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

    /// Whether the condition's regular expressions would take too long on this value of `field`.
    pub fn is_too_long(&self, field: &str, value: &Value) -> bool {
        matches!(value, Value::Text(text) if text.len() * self.regex_bytes > MAX_REGEX_COST)
            && self.fields.contains(field)
    }

    /// Whether the predicates are true. `None` if the answer depends on a value that is not known
    /// yet.
    pub fn evaluate(&self, tag: Lookup<'_>, field: Lookup<'_>) -> Option<bool> {
        evaluate_parts(false, &self.predicates, tag, field)
    }

    /// The only things that can match, if the condition has `thing = 'a'` or an `OR` of such terms.
    pub fn things(&self) -> Option<Vec<&str>> {
        self.predicates.iter().find_map(named_things)
    }
}

fn named_things(predicate: &Expr) -> Option<Vec<&str>> {
    match predicate {
        Expr::Or(parts) => parts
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

/// Evaluates `AND` or `OR` in three-valued logic. One part that equals `decisive` decides the
/// result, so `decisive` is false for `AND` and true for `OR`.
fn evaluate_parts(
    decisive: bool,
    parts: &[Expr],
    tag: Lookup<'_>,
    field: Lookup<'_>,
) -> Option<bool> {
    let mut outcome = Some(!decisive);
    for part in parts {
        match evaluate_predicate(part, tag, field) {
            Some(result) if result == decisive => return Some(decisive),
            Some(_) => {}
            None => outcome = None,
        }
    }
    outcome
}

fn evaluate_predicate(expr: &Expr, tag: Lookup<'_>, field: Lookup<'_>) -> Option<bool> {
    match expr {
        Expr::And(parts) => evaluate_parts(false, parts, tag, field),
        Expr::Or(parts) => evaluate_parts(true, parts, tag, field),
        Expr::Compare(comparison, sides) => Some(
            match (evaluate_operand(&sides[0], tag, field)?, &sides[1]) {
                (Value::Text(text), Expr::Names(pattern @ NameMatcher::Regex(_), _)) => {
                    pattern.matches(&text) == (*comparison == Comparison::Matches)
                }
                (left, right) => comparison.evaluate(&left, &evaluate_operand(right, tag, field)?),
            },
        ),
        other => Some(evaluate_operand(other, tag, field)? == Value::Bool(true)),
    }
}

fn evaluate_operand(expr: &Expr, tag: Lookup<'_>, field: Lookup<'_>) -> Option<Value> {
    match expr {
        Expr::Constant(value) => Some(value.clone()),
        Expr::Names(NameMatcher::Exact(name), Cast::Tag) => tag(name),
        Expr::Names(NameMatcher::Exact(name), _) => field(name),
        Expr::Math(operator, sides) => Some(operator.apply(
            &evaluate_operand(&sides[0], tag, field)?,
            &evaluate_operand(&sides[1], tag, field)?,
        )),
        _ => Some(Value::Null),
    }
}
