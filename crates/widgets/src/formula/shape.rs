//! What follows from a formula's structure, whatever the readings are: its unit, and whether its
//! results can be added up.

use std::collections::BTreeSet;

use fields::{Expression, Term};

/// The operations whose result is of the same kind as their arguments.
const KEEPS_KIND: [&str; 9] = [
    "+", "-", "abs", "ceil", "clamp", "floor", "max", "min", "round",
];

/// The kind of value that a term has. The default is that of a plain number.
#[derive(Clone, Default)]
pub(super) struct Shape {
    /// How many amounts are multiplied: 1 for use or cost, and 0 for a ratio or a mean.
    pub degree: i32,
    pub unit: Option<String>,
    /// The selections of things that the term uses, each as the index of the first query that has it.
    pub selections: BTreeSet<usize>,
    /// Whether the term subtracts or divides figures of different things, as `main - flats` does.
    pub compares_things: bool,
    /// Two different units that the term adds or subtracts.
    pub clash: Option<(String, String)>,
}

impl Shape {
    /// The shape of a formula's result. `inputs` follow [`Expression::inputs`].
    pub fn of(formula: &Expression, inputs: &[Self]) -> Self {
        let shape = formula.fold(|term: Term<Self>| match term {
            Term::Number(_) | Term::Attribute => Self::default(),
            Term::Input(index) => inputs[index].clone(),
            Term::Apply {
                name, arguments, ..
            } => Self::of_operation(name, &arguments),
        });
        shape.unwrap_or_default()
    }

    fn of_operation(name: &str, arguments: &[Self]) -> Self {
        let mut shape = Self::default();
        for argument in arguments {
            shape.selections.extend(&argument.selections);
            shape.compares_things |= argument.compares_things;
            shape.clash = shape.clash.or_else(|| argument.clash.clone());
        }
        if matches!(name, "-" | "/")
            && let [left, right] = arguments
        {
            let both_have_things = !left.selections.is_empty() && !right.selections.is_empty();
            shape.compares_things |= both_have_things && left.selections != right.selections;
        }
        match (name, arguments) {
            ("*", [left, right]) => shape.degree = left.degree + right.degree,
            ("/", [left, right]) => shape.degree = left.degree - right.degree,
            // The first argument of `if` is the condition.
            ("if", [_, values @ ..]) => shape.take_kind_of(values),
            _ if KEEPS_KIND.contains(&name) => shape.take_kind_of(arguments),
            _ => {}
        }
        shape
    }

    fn take_kind_of(&mut self, values: &[Self]) {
        self.degree = values.iter().map(|value| value.degree).max().unwrap_or(0);
        let mut units = values.iter().filter_map(|value| value.unit.clone());
        self.unit = units.next();
        if let Some(first) = &self.unit
            && let Some(other) = units.find(|unit| unit != first)
        {
            self.clash = Some((first.clone(), other));
        }
    }
}
