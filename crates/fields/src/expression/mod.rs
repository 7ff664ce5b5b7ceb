//! The expressions of computed fields, such as `volts * amps / 1000`.
//!
//! An expression is parsed into steps in postfix order, and each step runs over many readings at
//! once. The language has no loops, so the number of steps bounds the cost.
//!
//! No library is used, because none fits: `evalexpr` is under the AGPL, `exmex` reports no position
//! for an error, and script engines such as Rhai are too large for a Lambda and evaluate one reading
//! at a time.

mod error;
mod operations;
mod parse;
#[cfg(test)]
mod tests;
mod tokens;

use std::{collections::BTreeMap, ops, str::FromStr};

use self::parse::Step;
pub use self::{error::ExpressionError, operations::Operation};
use crate::rounding::without_noise;

/// How many readings are evaluated together. This bounds the memory for intermediate results.
const ROWS_PER_BATCH: usize = 512;
/// A larger result counts as not finite. No stored number reaches this size either, so sums of
/// values cannot overflow.
const MAX_RESULT: f64 = 1e126;

/// A parsed expression. It uses at least one field.
#[derive(Debug, Clone)]
pub struct Expression {
    steps: Vec<Step>,
    inputs: Vec<String>,
}

/// One step of [`Expression::fold`].
pub enum Term<T> {
    Number(f64),
    /// The value at this index of [`Expression::inputs`].
    Input(usize),
    Attribute,
    Apply {
        /// The operator's symbol, or the function's name.
        name: &'static str,
        operation: Operation,
        arguments: Vec<T>,
    },
}

impl FromStr for Expression {
    type Err = ExpressionError;

    fn from_str(text: &str) -> Result<Self, ExpressionError> {
        let (steps, inputs) = parse::parse(text)?;
        Ok(Self { steps, inputs })
    }
}

impl Expression {
    /// The fields that the expression uses, without repeats.
    pub fn inputs(&self) -> &[String] {
        &self.inputs
    }

    /// The names of the thing's attributes that the expression uses.
    pub fn attributes(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().filter_map(|step| match step {
            Step::Attribute(name) => Some(name),
            _ => None,
        })
    }

    /// Evaluates the expression over values of any type, from the innermost terms outwards.
    pub fn fold<T>(&self, mut evaluate: impl FnMut(Term<T>) -> T) -> Option<T> {
        let mut stack = Vec::new();
        for step in &self.steps {
            let term = match *step {
                Step::Number(number) => Term::Number(number),
                Step::Input(index) => Term::Input(index),
                Step::Attribute(_) => Term::Attribute,
                Step::Apply(name, operation) => Term::Apply {
                    name,
                    operation,
                    arguments: stack
                        .split_off(stack.len().checked_sub(operation.argument_count())?),
                },
            };
            stack.push(evaluate(term));
        }
        stack.pop()
    }

    pub(crate) fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Computes one result for each reading. `inputs` has a list of values for each of
    /// [`Self::inputs`], all of the same length. NaN stands for no value, in the inputs and in the
    /// results. A reading that lacks any input has no result.
    pub fn evaluate(&self, inputs: &[Vec<f64>], attributes: &BTreeMap<String, f64>) -> Vec<f64> {
        let row_count = inputs.first().map_or(0, Vec::len);
        let mut results = Vec::with_capacity(row_count);
        for start in (0..row_count).step_by(ROWS_PER_BATCH) {
            let rows = start..row_count.min(start + ROWS_PER_BATCH);
            match self.evaluate_batch(inputs, rows, attributes) {
                Some(batch) => results.extend(batch),
                None => return vec![f64::NAN; row_count],
            }
        }
        for result in &mut results {
            let is_finite = result.abs() < MAX_RESULT;
            // Adding zero turns -0 into 0.
            let rounded = without_noise(*result, *result) + 0.0;
            *result = if is_finite { rounded } else { f64::NAN };
        }
        for input in inputs {
            for (result, value) in results.iter_mut().zip(input) {
                *result = if value.is_nan() { f64::NAN } else { *result };
            }
        }
        results
    }

    /// `None` if the thing lacks an attribute that the expression uses.
    fn evaluate_batch(
        &self,
        inputs: &[Vec<f64>],
        rows: ops::Range<usize>,
        attributes: &BTreeMap<String, f64>,
    ) -> Option<Vec<f64>> {
        let mut stack: Vec<Vec<f64>> = Vec::new();
        for step in &self.steps {
            let values = match step {
                Step::Number(number) => vec![*number; rows.len()],
                Step::Attribute(name) => vec![*attributes.get(name)?; rows.len()],
                Step::Input(index) => inputs[*index][rows.clone()].to_vec(),
                Step::Apply(_, operation) => apply(*operation, &mut stack)?,
            };
            stack.push(values);
        }
        stack.pop()
    }
}

/// Takes the operation's arguments from the stack. The parser has checked that they are there.
fn apply(operation: Operation, stack: &mut Vec<Vec<f64>>) -> Option<Vec<f64>> {
    let mut last = stack.pop()?;
    match operation {
        Operation::Unary(function) => {
            for value in &mut last {
                *value = function(*value);
            }
        }
        Operation::Binary(function) => {
            for (second, first) in last.iter_mut().zip(stack.pop()?) {
                *second = function(first, *second);
            }
        }
        Operation::Ternary(function) => {
            let seconds = stack.pop()?;
            let firsts = stack.pop()?;
            for ((third, second), first) in last.iter_mut().zip(seconds).zip(firsts) {
                *third = function(first, second, *third);
            }
        }
    }
    Some(last)
}
