//! Accumulates one field's values in one bucket.

use super::{
    BucketIntervals, Function, Plan, circular::AngleSum, interval_totals::IntervalTotals, sum::Sum,
    variance::Variance,
};
use crate::{Number, Value, frame::Cells};

/// The running aggregates of one field in one bucket. Values must be added in time order. Memory
/// grows with the number of values only if a percentile is requested.
#[derive(Debug, Default)]
pub struct Summary {
    count: u64,
    numeric_count: u64,
    sum: Sum,
    min: Option<Number>,
    max: Option<Number>,
    /// The first value, with its time.
    first: Option<(i128, Value)>,
    /// The last value, with its time.
    last: Option<(i128, Value)>,
    variance: Variance,
    angles: AngleSum,
    percentile_values: Vec<f64>,
    intervals: Option<Box<IntervalTotals>>,
}

impl Summary {
    /// Adds values. The results do not depend on how the values are split between calls, or on
    /// whether they come from rows or from a block.
    pub fn add(&mut self, cells: &Cells<'_>, plan: &Plan) {
        self.count += cells.iter().len() as u64;
        self.first = self.first.take().or_else(|| cells.iter().next());
        self.last = cells.iter().next_back();
        match cells.doubles() {
            Some(doubles) => self.add_doubles(doubles, plan),
            None => cells
                .numbers()
                .for_each(|(_, number)| self.add_number(number, plan)),
        }
    }

    fn add_doubles(&mut self, doubles: &[f64], plan: &Plan) {
        let mut sum = self.sum;
        let mut min = f64::INFINITY;
        let mut max = f64::NEG_INFINITY;
        for &double in doubles {
            sum.add(double);
            // `f64::min` handles NaN, which would take most of this loop's time.
            min = if double < min { double } else { min };
            max = if double > max { double } else { max };
        }
        self.sum = sum;
        self.update_extremes(Some(Number::from_f64(min)), Some(Number::from_f64(max)));
        self.update_distribution(doubles, plan);
    }

    fn add_number(&mut self, number: Number, plan: &Plan) {
        self.sum.add_number(&number);
        self.update_distribution(&[number.to_f64()], plan);
        self.update_extremes(Some(number.clone()), Some(number));
    }

    /// Adds the parts of the intervals that lie within this bucket.
    pub fn add_intervals(&mut self, intervals: &BucketIntervals<'_>, plan: &Plan) {
        self.intervals
            .get_or_insert_default()
            .add(intervals, plan.threshold);
    }

    /// Whether the bucket has a value. A bucket that an interval only passes through has none.
    pub fn has_values(&self) -> bool {
        self.count > 0
    }

    fn update_distribution(&mut self, doubles: &[f64], plan: &Plan) {
        self.numeric_count += doubles.len() as u64;
        if plan.tracks_variance {
            doubles.iter().for_each(|double| self.variance.add(*double));
        }
        if plan.tracks_angles {
            doubles.iter().for_each(|double| self.angles.add(*double));
        }
        if plan.keeps_numbers {
            self.percentile_values.extend(doubles);
        }
    }

    fn update_extremes(&mut self, min: Option<Number>, max: Option<Number>) {
        self.min = self
            .min
            .take()
            .into_iter()
            .chain(min)
            .min_by(Number::compare);
        self.max = self
            .max
            .take()
            .into_iter()
            .chain(max)
            .max_by(Number::compare);
    }

    /// Merges in another thing's summary. For `first` and `last`, the value in `self` counts as the
    /// earlier of two at the same instant.
    pub fn merge(&mut self, mut other: Self) {
        self.count += other.count;
        self.numeric_count += other.numeric_count;
        self.sum.merge(other.sum);
        self.update_extremes(other.min, other.max);
        self.first = self
            .first
            .take()
            .into_iter()
            .chain(other.first)
            .min_by_key(|(time, _)| *time);
        self.last = self
            .last
            .take()
            .into_iter()
            .chain(other.last)
            .max_by_key(|(time, _)| *time);
        self.variance.merge(other.variance);
        self.angles.merge(other.angles);
        self.percentile_values.append(&mut other.percentile_values);
        if let Some(intervals) = other.intervals {
            self.intervals.get_or_insert_default().merge(&intervals);
        }
    }

    /// How many of the values were not numeric.
    pub fn non_numeric_count(&self) -> u64 {
        self.count - self.numeric_count
    }

    /// The time of the first value, in nanoseconds since 1970.
    pub fn first_time(&self) -> Option<i128> {
        self.first.as_ref().map(|(time, _)| *time)
    }

    /// The time of the last value, in nanoseconds since 1970.
    pub fn last_time(&self) -> Option<i128> {
        self.last.as_ref().map(|(time, _)| *time)
    }

    /// The approximate number of bytes that the summary takes in memory.
    pub fn memory_size(&self) -> usize {
        let end_sizes = self
            .first
            .iter()
            .chain(&self.last)
            .map(|(_, value)| value.stored_size());
        let intervals = self.intervals.as_deref().map_or(0, size_of_val);
        size_of::<Self>()
            + intervals
            + size_of_val(self.percentile_values.as_slice())
            + end_sizes.sum::<usize>()
    }

    /// The result of `function`, which must be in the plan. Returns `None` if the bucket has too
    /// few values for the function.
    pub fn result(&mut self, function: Function) -> Option<Value> {
        match function {
            Function::Count => Some(self.count.into()),
            Function::Sum => (self.numeric_count > 0).then(|| Value::Number(self.sum.to_number())),
            Function::Mean => self.mean(),
            Function::Min => self.min.clone().map(Value::Number),
            Function::Max => self.max.clone().map(Value::Number),
            Function::First => self.first.clone().map(|(_, value)| value),
            Function::Last => self.last.clone().map(|(_, value)| value),
            Function::Stddev => self.variance.standard_deviation().map(Value::from),
            Function::Median => self.percentile(50.0),
            Function::Percentile(rank) => self.percentile(rank),
            Function::CircularMean => (self.numeric_count > 0).then(|| {
                let mean = self.angles.mean(self.numeric_count);
                mean.map_or(Value::Null, Value::from)
            }),
            _ => self
                .intervals
                .get_or_insert_default()
                .result(function, self.numeric_count > 0),
        }
    }

    /// Interpolates linearly between the two nearest values, as spreadsheets and NumPy do.
    fn percentile(&mut self, rank: f64) -> Option<Value> {
        let position = self.percentile_values.len().checked_sub(1)? as f64 * rank / 100.0;
        let (_, low, higher) = self
            .percentile_values
            .select_nth_unstable_by(position as usize, f64::total_cmp);
        let high = higher
            .iter()
            .copied()
            .min_by(f64::total_cmp)
            .unwrap_or(*low);
        Some((*low + (high - *low) * position.fract()).into())
    }

    fn mean(&self) -> Option<Value> {
        let min = self.min.as_ref()?;
        let max = self.max.as_ref()?;
        if min == max {
            return Some(Value::Number(min.clone()));
        }
        let mean = self.sum.to_f64() / self.numeric_count as f64;
        // Rounding could otherwise put the mean below the minimum or above the maximum.
        Some(mean.clamp(min.to_f64(), max.to_f64()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Reading,
        aggregate::{IntervalTracker, PriorValues, split_by_bucket},
        frame::Frame,
        time::from_second,
    };

    /// Applies `function` to values that are an hour apart, and returns the result as JSON.
    fn aggregate_hourly(values: &[&str], function: Function) -> String {
        let reading = |(hour, value): (i64, &&str)| Reading {
            at: from_second(hour * 3_600),
            fields: [("v".into(), Value::Number(value.parse().unwrap()))].into(),
        };
        let frame = Frame::from_iter((0..).zip(values).map(reading));
        let mut summary = Summary::default();
        for (_, cells) in frame.cells(0..values.len()) {
            let plan = Plan::new(&[function], Some(5.0));
            summary.add(&cells, &plan);
            let mut tracker = IntervalTracker::new(PriorValues::new(plan, Default::default(), 0));
            tracker.extend(cells.numbers(), cells.numbers());
            tracker.finish(0);
            for intervals in tracker.take_intervals() {
                for bucket in split_by_bucket(&intervals, 0..i128::MAX, |_| 0..i128::MAX) {
                    summary.add_intervals(&bucket, &plan);
                }
            }
        }
        serde_json::to_string(&summary.result(function)).unwrap()
    }

    #[test]
    fn each_function_gives_its_textbook_value() {
        let values = ["2", "9", "4", "5", "10"];
        for (function, expected) in [
            ("stddev", 11.5_f64.sqrt().to_string().as_str()),
            ("median", "5"),
            ("p0", "2"),
            ("p87.5", "9.5"),
            ("p100", "10"),
            ("increase", "17"),
            ("integral", "24"),
            ("time_mean", "6"),
            ("coverage", "14400"),
            ("time_above", "3600"),
            ("time_below", "7200"),
            ("max_gap", "3600"),
        ] {
            assert_eq!(
                aggregate_hourly(&values, function.parse().unwrap()),
                expected,
                "{function}"
            );
        }
        assert_eq!(
            aggregate_hourly(
                &["1000000001", "1000000002", "1000000003"],
                Function::Stddev
            ),
            "1"
        );
        assert_eq!(aggregate_hourly(&["1"], Function::Stddev), "null");
    }

    #[test]
    fn large_integers_stay_exact() {
        let values = [
            "9007199254740993",
            "18446744073709551615",
            "9007199254740992",
        ];
        assert_eq!(
            aggregate_hourly(&values, Function::Sum),
            "18464758472219033600"
        );
        assert_eq!(
            aggregate_hourly(&values[..1], Function::Sum),
            "9007199254740993"
        );
        assert_eq!(aggregate_hourly(&values, Function::Min), "9007199254740992");
    }

    #[test]
    fn sums_do_not_drift() {
        assert_eq!(aggregate_hourly(&["0.1"; 1_000], Function::Sum), "100");
        assert_eq!(aggregate_hourly(&["0.1"; 3], Function::Mean), "0.1");
        assert_eq!(
            aggregate_hourly(&["1e100", "1.5", "-1e100"], Function::Sum),
            "1.5"
        );
    }
}
