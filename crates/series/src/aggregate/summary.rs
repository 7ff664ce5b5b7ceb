//! What is kept of one field's values in one bucket.

use super::{Function, sum::Sum};
use crate::{Number, Value};

/// Takes values in time order, in constant memory.
#[derive(Debug, Default)]
pub struct Summary {
    count: u64,
    numbers: u64,
    sum: Sum,
    min: Option<Number>,
    max: Option<Number>,
    first: Option<Value>,
    last: Option<Value>,
}

impl Summary {
    pub fn add(&mut self, value: Value) {
        self.count += 1;
        if let Some(number) = value.numeric() {
            self.numbers += 1;
            self.sum.add_number(&number);
            if self.min.as_ref().is_none_or(|min| number.compare(min).is_lt()) {
                self.min = Some(number.clone());
            }
            if self.max.as_ref().is_none_or(|max| number.compare(max).is_gt()) {
                self.max = Some(number);
            }
        }
        self.first.get_or_insert_with(|| value.clone());
        self.last = Some(value);
    }

    /// How many of the values were text or lists.
    pub fn not_numbers(&self) -> u64 {
        self.count - self.numbers
    }

    /// `None` where the function has nothing to work on.
    pub fn result(&self, function: Function) -> Option<Value> {
        let any = self.numbers > 0;
        match function {
            Function::Count => Some(self.count.into()),
            Function::Sum => any.then(|| Value::Number(self.sum.to_number())),
            Function::Mean => self.mean(),
            Function::Min => self.min.clone().map(Value::Number),
            Function::Max => self.max.clone().map(Value::Number),
            Function::First => self.first.clone(),
            Function::Last => self.last.clone(),
        }
    }

    fn mean(&self) -> Option<Value> {
        let (min, max) = (self.min.as_ref()?, self.max.as_ref()?);
        if min == max {
            return Some(Value::Number(min.clone()));
        }
        // Rounding must not carry a mean outside its values.
        Some((self.sum.to_f64() / self.numbers as f64).clamp(min.to_f64(), max.to_f64()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(values: &[&str], function: Function) -> String {
        let mut summary = Summary::default();
        values.iter().for_each(|value| summary.add(Value::Number(value.parse().unwrap())));
        serde_json::to_string(&summary.result(function)).unwrap()
    }

    #[test]
    fn large_integers_stay_exact() {
        let values = ["9007199254740993", "18446744073709551615", "9007199254740992"];
        assert_eq!(result(&values, Function::Sum), "18464758472219033600");
        assert_eq!(result(&values[..1], Function::Sum), "9007199254740993");
        assert_eq!(result(&values, Function::Min), "9007199254740992");
    }

    #[test]
    fn sums_do_not_drift() {
        assert_eq!(result(&["0.1"; 1_000], Function::Sum), "100");
        assert_eq!(result(&["0.1"; 3], Function::Mean), "0.1");
        assert_eq!(result(&["1e100", "1.5", "-1e100"], Function::Sum), "1.5");
    }
}
