//! Estimates a counter's usual step, which is how much it grows from one value to the next.

use super::run::Run;

/// The usual step is estimated from up to this many rises on each side of a position.
const NEAREST_RISES: usize = 8;
/// The search for rises covers at most this many runs on each side.
pub(super) const MAX_SEARCH_RUNS: usize = 32;
/// The search for rises covers at most this many values on each side.
pub(super) const MAX_SEARCH_VALUES: usize = 1_000;
/// Growth of more than this many usual steps in one interval is implausible.
pub(super) const IMPLAUSIBLE_STEPS: f64 = 20.0;

/// How the counter usually grows near some position.
pub(super) struct UsualStep {
    /// The upper quartile of the nearby rises.
    pub size: f64,
    /// The median duration of the nearby rises, in nanoseconds.
    pub length: Option<i128>,
}

impl UsualStep {
    /// Estimates the step from the rises up to the run `before`, and from the run `after` on.
    pub fn around(runs: &[Run], before: usize, after: usize) -> Self {
        let first = before - count_searchable_runs(runs[1..=before].iter().rev());
        let last = after + count_searchable_runs(runs[after..runs.len() - 1].iter());
        let earlier = ordinary_rises(&runs[first..=before])
            .rev()
            .take(NEAREST_RISES);
        let later = ordinary_rises(&runs[after..=last]).take(NEAREST_RISES);
        let rises = Vec::from_iter(earlier.chain(later));
        let mut sizes = Vec::from_iter(rises.iter().map(|pair| pair[1].value - pair[0].value));
        let mut lengths = Vec::from_iter(
            rises
                .iter()
                .map(|pair| pair[1].first_time - pair[0].last_time),
        );
        sizes.sort_by(f64::total_cmp);
        lengths.sort_unstable();
        let upper_quartile = sizes.get(sizes.len().saturating_sub(1) * 3 / 4).copied();
        // With no rises, assume the smallest possible rise: one unit of the last digit.
        let last_digit = || {
            runs[before..=after]
                .iter()
                .map(last_digit_unit)
                .fold(1.0, f64::min)
        };
        Self {
            size: upper_quartile.unwrap_or_else(last_digit),
            // A value can have the same time as a recorded replacement.
            length: lengths
                .get(lengths.len() / 2)
                .copied()
                .filter(|length| *length > 0),
        }
    }

    /// The usual growth during `length` nanoseconds, and at least one step.
    pub fn scaled_to(&self, length: i128) -> f64 {
        self.size
            * self
                .length
                .map_or(1.0, |usual| (length as f64 / usual as f64).max(1.0))
    }
}

/// How many of the runs are within the search limits. `runs` yields the nearest run first.
fn count_searchable_runs<'a>(runs: impl Iterator<Item = &'a Run>) -> usize {
    let mut distance = 0;
    let searchable = runs.take(MAX_SEARCH_RUNS).take_while(|run| {
        distance += run.count;
        distance <= MAX_SEARCH_VALUES
    });
    searchable.count()
}

/// The pairs of adjacent runs between which the counter rises, except out of a dip or into a spike.
/// Without that exception, a sensor that fails often would make its glitches look usual.
fn ordinary_rises(runs: &[Run]) -> impl DoubleEndedIterator<Item = &[Run]> {
    let is_ordinary = move |(index, pair): &(usize, &[Run])| {
        let rise = pair[1].value - pair[0].value;
        let is_slight = |growth: f64| growth >= 0.0 && growth * IMPLAUSIBLE_STEPS < rise;
        let ends_dip = runs[..*index]
            .last()
            .is_some_and(|previous| is_slight(pair[1].value - previous.value));
        // A daily total that rises once from 0 and is then reset is not a spike.
        let starts_spike = !pair[0].may_be_outage()
            && runs
                .get(index + 2)
                .is_some_and(|next| is_slight(next.value - pair[0].value));
        pair[0].is_below(&pair[1]) && !ends_dip && !starts_spike
    };
    runs.windows(2)
        .enumerate()
        .filter(is_ordinary)
        .map(|(_, pair)| pair)
}

/// The value of the run's last digit: 0.01 for 12.25, and 1 for a whole number.
pub(super) fn last_digit_unit(run: &Run) -> f64 {
    let decimals = run
        .number
        .to_string()
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    0.1_f64.powi(decimals as i32)
}
