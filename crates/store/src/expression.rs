//! Builds DynamoDB's condition and update expressions.
//!
//! Every attribute name and value goes through a placeholder, so reserved words and dots in names
//! need no escaping.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;

use crate::Item;

/// A condition on the stored item, which must hold for a write to apply. Each string is an
/// attribute name.
#[derive(Debug, Clone)]
pub enum Condition {
    Exists(&'static str),
    Missing(&'static str),
    Equals(&'static str, AttributeValue),
    AtMost(&'static str, AttributeValue),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    /// Holds if the attribute still has the value that was `read`, or is still missing.
    pub fn unchanged(name: &'static str, read: Option<AttributeValue>) -> Self {
        read.map_or(Self::Missing(name), |read| Self::Equals(name, read))
    }
}

/// A change to one attribute, as part of [`crate::Write::update`].
#[derive(Debug, Clone)]
pub enum UpdateAction {
    Set(String, AttributeValue),
    /// Sets the attribute unless it already has a value.
    SetIfMissing(String, AttributeValue),
    /// Adds members to a set, or an amount to a number.
    Add(&'static str, AttributeValue),
    Remove(&'static str),
    /// Removes an attribute, or an entry of a nested map. The outermost name comes first.
    RemovePath(Vec<String>),
}

impl UpdateAction {
    pub fn set(name: &str, value: AttributeValue) -> Self {
        Self::Set(name.to_owned(), value)
    }
}

/// Collects the attribute names and values of one request's expressions.
#[derive(Default)]
pub(crate) struct Placeholders {
    names: HashMap<String, String>,
    values: Item,
}

impl Placeholders {
    // Placeholders are short because an expression is limited to 4 KB.
    pub fn name(&mut self, name: &str) -> String {
        let placeholder = format!("#{}", self.names.len());
        self.names.insert(placeholder.clone(), name.to_owned());
        placeholder
    }

    pub fn value(&mut self, value: AttributeValue) -> String {
        let placeholder = format!(":{}", self.values.len());
        self.values.insert(placeholder.clone(), value);
        placeholder
    }

    pub fn condition(&mut self, condition: &Condition) -> String {
        match condition {
            Condition::Exists(name) => format!("attribute_exists({})", self.name(name)),
            Condition::Missing(name) => format!("attribute_not_exists({})", self.name(name)),
            Condition::Equals(name, value) => {
                format!("{} = {}", self.name(name), self.value(value.clone()))
            }
            Condition::AtMost(name, value) => {
                format!("{} <= {}", self.name(name), self.value(value.clone()))
            }
            Condition::All(parts) => self.join(parts, " AND "),
            Condition::Any(parts) => self.join(parts, " OR "),
        }
    }

    // DynamoDB refuses redundant parentheses, so only nested groups are parenthesized.
    fn join(&mut self, parts: &[Condition], operator: &str) -> String {
        let part = |part: &Condition| match part {
            Condition::All(_) | Condition::Any(_) => format!("({})", self.condition(part)),
            _ => self.condition(part),
        };
        parts.iter().map(part).collect::<Vec<_>>().join(operator)
    }

    pub fn update(&mut self, actions: &[UpdateAction]) -> String {
        let mut sets = Vec::new();
        let mut adds = Vec::new();
        let mut removes = Vec::new();
        for action in actions {
            match action {
                UpdateAction::Set(name, value) => {
                    sets.push(format!("{}={}", self.name(name), self.value(value.clone())))
                }
                UpdateAction::SetIfMissing(name, value) => {
                    let name = self.name(name);
                    sets.push(format!(
                        "{name}=if_not_exists({name},{})",
                        self.value(value.clone())
                    ));
                }
                UpdateAction::Add(name, value) => {
                    adds.push(format!("{} {}", self.name(name), self.value(value.clone())))
                }
                UpdateAction::Remove(name) => removes.push(self.name(name)),
                UpdateAction::RemovePath(path) => {
                    let names: Vec<_> = path.iter().map(|name| self.name(name)).collect();
                    removes.push(names.join("."));
                }
            }
        }
        let clauses = [("SET", sets), ("ADD", adds), ("REMOVE", removes)]
            .into_iter()
            .filter(|(_, parts)| !parts.is_empty());
        clauses
            .map(|(keyword, parts)| format!("{keyword} {}", parts.join(",")))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Returns the maps of names and of values. An empty map is `None`, because DynamoDB refuses
    /// empty maps.
    pub fn finish(self) -> (Option<HashMap<String, String>>, Option<Item>) {
        (
            Some(self.names).filter(|names| !names.is_empty()),
            Some(self.values).filter(|values| !values.is_empty()),
        )
    }
}
