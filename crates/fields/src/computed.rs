//! Puts a thing's computed fields in the order of their dependencies, and finds cycles.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use series::{InputError, quote};

use crate::Expression;

/// These two limits bound the work for each reading that a query reads.
const MAX_COMPUTED_FIELDS: usize = 32;
const MAX_TOTAL_STEPS: usize = 500;

/// The parsed expressions of a set of field settings.
#[derive(Debug, Clone, Default)]
pub(crate) struct ComputedFields {
    /// Each field comes after the computed fields that it uses.
    pub in_order: Vec<(String, Arc<Expression>)>,
    /// The fields whose expression cannot be used, each with the reason.
    pub unusable: BTreeMap<String, String>,
}

impl ComputedFields {
    /// `texts` has each computed field with the text of its expression.
    pub fn new<'a>(texts: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let mut computed = Self::default();
        let mut waiting = computed.parse_within_limits(texts);
        while let Some(field) = first_ready(&waiting) {
            computed.in_order.extend(waiting.remove_entry(&field));
        }
        for field in waiting.keys() {
            let reason = describe_cycle(&waiting, field);
            computed.unusable.insert(field.clone(), reason);
        }
        computed
    }

    fn parse_within_limits<'a>(
        &mut self,
        texts: impl Iterator<Item = (&'a String, &'a String)>,
    ) -> BTreeMap<String, Arc<Expression>> {
        let mut parsed = BTreeMap::new();
        let mut total_steps = 0;
        for (field, text) in texts {
            let reason = match text.parse::<Expression>() {
                Err(error) => error.to_string(),
                Ok(_) if parsed.len() >= MAX_COMPUTED_FIELDS => {
                    format!("a thing has at most {MAX_COMPUTED_FIELDS} computed fields")
                }
                Ok(expression) if total_steps + expression.step_count() > MAX_TOTAL_STEPS => {
                    format!(
                        "a thing's expressions have at most {MAX_TOTAL_STEPS} numbers, names, \
                         operators and functions in all"
                    )
                }
                Ok(expression) => {
                    total_steps += expression.step_count();
                    parsed.insert(field.clone(), Arc::new(expression));
                    continue;
                }
            };
            self.unusable.insert(field.clone(), reason);
        }
        parsed
    }

    /// Fails if any expression cannot be used.
    pub fn check(&self) -> Result<(), InputError> {
        match self.unusable.first_key_value() {
            None => Ok(()),
            Some((field, reason)) => Err(InputError::for_field(
                &format!("fields.{field}.expression"),
                reason,
            )),
        }
    }

    /// The direct and indirect inputs of the computed fields that `is_selected` accepts.
    pub fn inputs_of(&self, is_selected: impl Fn(&str) -> bool) -> BTreeSet<&str> {
        let mut inputs = BTreeSet::new();
        for (field, expression) in self.in_order.iter().rev() {
            if is_selected(field) || inputs.contains(field.as_str()) {
                inputs.extend(expression.inputs().iter().map(String::as_str));
            }
        }
        inputs
    }
}

/// The first of the expression's inputs that is itself still waiting.
fn waiting_input<'a>(
    waiting: &BTreeMap<String, Arc<Expression>>,
    expression: &'a Expression,
) -> Option<&'a String> {
    let mut inputs = expression.inputs().iter();
    inputs.find(|input| waiting.contains_key(*input))
}

/// The first field that uses none of the waiting fields.
fn first_ready(waiting: &BTreeMap<String, Arc<Expression>>) -> Option<String> {
    waiting
        .iter()
        .find(|(_, expression)| waiting_input(waiting, expression).is_none())
        .map(|(field, _)| field.clone())
}

/// Follows the waiting inputs from `start` until a field comes up again.
fn describe_cycle(waiting: &BTreeMap<String, Arc<Expression>>, start: &String) -> String {
    let mut path = vec![start];
    let mut current = start;
    while let Some(input) = waiting_input(waiting, &waiting[current]) {
        let is_repeated = path.contains(&input);
        path.push(input);
        if is_repeated {
            break;
        }
        current = input;
    }
    if path.len() == 2 {
        return "a field cannot be computed from itself; give the result another name, or add a \
                calibration to `corrections`"
            .into();
    }
    let names = Vec::from_iter(path.into_iter().map(|field| quote(field).to_string()));
    format!(
        "computed fields cannot form a cycle: {}",
        names.join(" uses ")
    )
}
