//! Evaluates a formula for one bucket, in which constants may change.
//!
//! The changes divide the bucket into parts. Adding up the formula's result for each part would count
//! a fee several times, and would add up ratios. So each term keeps its parts for as long as the
//! arithmetic allows, and the parts are added up only when an operation needs the whole.

use fields::{Expression, Operation, Term, without_noise};

/// A term's value in a bucket. NaN stands for no value.
#[derive(Clone)]
pub(super) enum Split {
    /// A number that depends on no reading and is the same in all parts, such as a fee.
    Fixed(f64),
    /// A number that depends on no reading and differs between the parts, such as a new price.
    Changing(Vec<f64>),
    /// An amount or a mean, to which each part contributes.
    Parts(Parts),
    /// A figure that only the whole bucket has, such as a maximum or a ratio.
    Whole(f64),
    /// A figure of the whole bucket has met a changing number, and neither of its values is the right one.
    Undecidable,
}

/// A figure as the sum of what each part of the bucket contributes.
#[derive(Clone)]
pub(super) struct Parts {
    pub contributions: Vec<f64>,
    /// How a number that is added to the figure is spread over the parts: by time for an amount, and
    /// by weight for a mean. The shares add up to 1.
    pub shares: Vec<f64>,
    pub is_amount: bool,
}

impl Parts {
    fn total(&self) -> f64 {
        let terms = self.contributions.iter();
        let largest = terms
            .clone()
            .fold(0.0, |largest, term| term.abs().max(largest));
        let total: f64 = terms.sum();
        // Only parts that nearly cancel leave noise that the final rounding would keep.
        if total.abs() < largest {
            without_noise(total, largest)
        } else {
            total
        }
    }

    /// Replaces each contribution. `change` also gets the index of the part.
    fn map(&self, change: impl Fn(usize, f64) -> f64) -> Split {
        let indexed = self.contributions.iter().enumerate();
        Split::Parts(Self {
            contributions: indexed.map(|(part, value)| change(part, *value)).collect(),
            ..self.clone()
        })
    }
}

impl Split {
    /// The value in one part, if it depends on no reading.
    fn number_in(&self, part: usize) -> Option<f64> {
        match self {
            Self::Fixed(number) => Some(*number),
            Self::Changing(numbers) => Some(numbers[part]),
            _ => None,
        }
    }

    fn is_number(&self) -> bool {
        matches!(self, Self::Fixed(_) | Self::Changing(_))
    }

    /// The value for the whole bucket, if there is one.
    fn whole(&self) -> Option<f64> {
        match self {
            Self::Fixed(value) | Self::Whole(value) => Some(*value),
            Self::Parts(parts) => Some(parts.total()),
            Self::Changing(_) | Self::Undecidable => None,
        }
    }
}

/// The formula's value, or `None` if it is undecidable. `inputs` follow [`Expression::inputs`].
pub(super) fn evaluate(formula: &Expression, inputs: &[Split]) -> Option<f64> {
    let result = formula.fold(|term: Term<Split>| match term {
        Term::Number(number) => Split::Fixed(number),
        Term::Input(index) => inputs[index].clone(),
        Term::Attribute => Split::Fixed(f64::NAN),
        Term::Apply {
            name,
            operation,
            arguments,
        } => apply_to_parts(name, operation, &arguments)
            .unwrap_or_else(|| apply_to_wholes(operation, &arguments)),
    });
    result?.whole()
}

/// Applies an operation under which the result is still the sum of its parts. `None` for any other.
fn apply_to_parts(name: &str, operation: Operation, arguments: &[Split]) -> Option<Split> {
    let apply = |left: f64, right: f64| operation.apply(&[left, right]);
    let spread = |number: &Split, parts: &Parts, part: usize| {
        number.number_in(part).unwrap_or(f64::NAN) * parts.shares[part]
    };
    match (name, arguments) {
        ("-", [Split::Parts(parts)]) => Some(parts.map(|_, value| -value)),
        ("+" | "-", [Split::Parts(left), Split::Parts(right)]) => {
            let leading = if left.is_amount { left } else { right };
            Some(leading.map(|part, _| apply(left.contributions[part], right.contributions[part])))
        }
        ("+" | "-", [Split::Parts(parts), number]) if number.is_number() => {
            Some(parts.map(|part, value| apply(value, spread(number, parts, part))))
        }
        ("+" | "-", [number, Split::Parts(parts)]) if number.is_number() => {
            Some(parts.map(|part, value| apply(spread(number, parts, part), value)))
        }
        ("*" | "/", [Split::Parts(parts), factor]) if can_scale(parts, factor) => {
            scale(parts, operation, factor)
        }
        ("*", [factor, Split::Parts(parts)]) if can_scale(parts, factor) => {
            scale(parts, operation, factor)
        }
        _ => None,
    }
}

/// A mean can scale an amount, as a calorific value scales a volume of gas. Two amounts or two means
/// give a figure of the whole bucket.
fn can_scale(parts: &Parts, factor: &Split) -> bool {
    match factor {
        Split::Parts(factor) => parts.is_amount && !factor.is_amount,
        _ => true,
    }
}

fn scale(parts: &Parts, operation: Operation, factor: &Split) -> Option<Split> {
    if let Split::Changing(factors) = factor {
        // A part without any use needs no price.
        let scaled = |part: usize, value: f64| {
            if value == 0.0 {
                0.0
            } else {
                operation.apply(&[value, factors[part]])
            }
        };
        return Some(parts.map(scaled));
    }
    let factor = factor.whole()?;
    Some(parts.map(|_, value| operation.apply(&[value, factor])))
}

fn apply_to_wholes(operation: Operation, arguments: &[Split]) -> Split {
    let are_numbers = arguments.iter().all(Split::is_number);
    let wholes = arguments.iter().map(Split::whole);
    if let Some(wholes) = wholes.collect::<Option<Vec<_>>>() {
        let result = operation.apply(&wholes);
        return if are_numbers {
            Split::Fixed(result)
        } else {
            Split::Whole(result)
        };
    }
    let part_count = arguments.iter().find_map(|argument| match argument {
        Split::Changing(numbers) if are_numbers => Some(numbers.len()),
        _ => None,
    });
    let result_in = |part| {
        let numbers = arguments
            .iter()
            .filter_map(|argument| argument.number_in(part));
        operation.apply(&Vec::from_iter(numbers))
    };
    part_count.map_or(Split::Undecidable, |count| {
        Split::Changing((0..count).map(result_in).collect())
    })
}
