//! Classifies a fall in a counter as a glitch, a reset or a replacement, by comparing it with the
//! counter's usual growth.
//!
//! The classification depends only on the values near the fall. Every query therefore classifies a
//! fall in the same way, whatever its range.

use std::ops::Range;

use super::{
    run::{Role, Run, count_values},
    usual_step::{IMPLAUSIBLE_STEPS, MAX_SEARCH_RUNS, MAX_SEARCH_VALUES, UsualStep},
};
use crate::aggregate::CounterKind;

/// A glitch has at most this many values on each side of its fall, unless it is an outage.
pub(super) const MAX_GLITCH_VALUES: usize = 3;
/// A classification looks at no more than this many runs on each side of the fall.
pub(super) const CONTEXT_RUNS: usize = MAX_SEARCH_RUNS + 2 * (MAX_GLITCH_VALUES + 1);
/// A classification looks at no more than this many values on each side, not counting an outage.
pub(super) const CONTEXT_VALUES: usize = MAX_SEARCH_VALUES + 2 * (MAX_GLITCH_VALUES + 1);

/// A rise of more than this many usual steps counts only after the next value confirms it.
const JUMP_STEPS: f64 = 1_000.0;

/// Sets the roles of the runs around the fall from `runs[fall - 1]` to `runs[fall]`. Returns the
/// index of the first run that still needs classifying.
pub(super) fn classify_fall(runs: &mut [Run], fall: usize, kind: Option<CounterKind>) -> usize {
    if let Some(glitch) = find_glitch(runs, fall) {
        runs[glitch.clone()]
            .iter_mut()
            .for_each(|run| run.role = Role::Glitch);
        return glitch.end + 1;
    }
    let is_reset = match kind {
        _ if runs[fall].is_recorded() => false,
        Some(kind) => kind == CounterKind::Resets && runs[fall].value >= 0.0,
        None => looks_like_reset(runs, fall),
    };
    runs[fall].role = if is_reset {
        Role::Reset
    } else {
        Role::Replacement
    };
    fall + 1
}

/// Whether the counter falls far, and could have grown from 0 to its new value in the interval.
fn looks_like_reset(runs: &[Run], fall: usize) -> bool {
    let usual = UsualStep::around(runs, fall - 1, fall);
    let since_reset = usual.scaled_to(runs[fall].first_time - runs[fall - 1].last_time);
    let plausible = 0.0..=(IMPLAUSIBLE_STEPS * usual.size).max(2.0 * since_reset);
    !is_small_fall(runs, fall) && plausible.contains(&runs[fall].value)
}

/// Whether one of two adjacent runs is a reading of a recorded replacement, and the other is ten
/// times closer to the other meter's reading. That happens if the recorded time is wrong.
fn may_mix_meters(before: &Run, after: &Run) -> bool {
    let is_near_other = |recorded: &Run, value: f64| {
        let is_near = |other: f64| (value - other).abs() * 10.0 < (value - recorded.value).abs();
        recorded.is_recorded() && recorded.other_meter.is_some_and(is_near)
    };
    is_near_other(before, after.value) || is_near_other(after, before.value)
}

/// Classifies a rise to or from a reading of a recorded replacement. If the record has a wrong time
/// or a typing error, counting that rise would add a whole meter's reading to a bill.
pub(super) fn classify_recorded_rise(runs: &mut [Run], rise: usize, has_max_rate: bool) {
    let usual = UsualStep::around(runs, rise - 1, rise);
    let usual_growth = usual.scaled_to(runs[rise].first_time - runs[rise - 1].last_time);
    let growth = runs[rise].value - runs[rise - 1].value;
    let exceeds = |steps: f64| usual.length.is_some() && growth > steps * usual_growth;
    let is_wrong = if may_mix_meters(&runs[rise - 1], &runs[rise]) {
        exceeds(IMPLAUSIBLE_STEPS) || has_unrecorded_fall_near(runs, rise)
    } else {
        exceeds(JUMP_STEPS) && !has_max_rate
    };
    if is_wrong {
        runs[rise].role = Role::Replacement;
    }
}

/// Whether the readings themselves fall within a few values of `runs[index]`. Next to a recorded
/// replacement, such a fall shows when the meter was really replaced.
fn has_unrecorded_fall_near(runs: &[Run], index: usize) -> bool {
    let reach = 2 * MAX_GLITCH_VALUES;
    (index.saturating_sub(reach).max(1)..runs.len().min(index + reach)).any(|fall| {
        let pair = &runs[fall - 1..=fall];
        let between = &runs[fall.min(index)..fall.max(index)];
        pair[1].is_below(&pair[0])
            && !pair.iter().any(Run::is_recorded)
            && count_values(between) <= reach
    })
}

/// Whether the counter falls by less than a tenth.
fn is_small_fall(runs: &[Run], fall: usize) -> bool {
    let before = runs[fall - 1].value;
    (before - runs[fall].value) * 10.0 < before.abs()
}

/// Finds the runs to skip as a glitch, if skipping is more plausible than counting them. The
/// candidate with the fewest values is preferred.
fn find_glitch(runs: &[Run], fall: usize) -> Option<Range<usize>> {
    let is_small = is_small_fall(runs, fall);
    let mut candidates = glitch_candidates(runs, fall);
    candidates.sort_by_key(|glitch| count_values(&runs[glitch.clone()]));
    candidates.retain(|glitch| is_small || would_overcount(runs, glitch));
    let shortest = candidates.first()?;
    // A true value between two spikes looks like a dip. If the counter falls again right
    // afterwards, skip the first spike and keep the true value.
    let falls_again = runs
        .get(shortest.end + 1)
        .is_some_and(|next| next.is_below(&runs[shortest.end]));
    let prefers_spike = falls_again && !is_small && !runs[fall].may_be_outage();
    let spike = candidates
        .iter()
        .find(|glitch| prefers_spike && glitch.end == fall);
    Some(spike.unwrap_or(shortest).clone())
}

/// The ranges of runs that are short enough for a glitch, and without which the counter would not
/// fall.
fn glitch_candidates(runs: &[Run], fall: usize) -> Vec<Range<usize>> {
    let is_short = |part: &[Run]| count_values(part) <= MAX_GLITCH_VALUES;
    let is_outage = |end: usize| end == fall + 1 && runs[fall].may_be_outage();
    let mut candidates = Vec::new();
    // A glitch needs a run before it and a run after it.
    for start in (1..=fall)
        .rev()
        .take_while(|start| is_short(&runs[*start..fall]))
    {
        let kept = &runs[start - 1];
        for end in
            (fall..runs.len()).take_while(|end| is_short(&runs[fall..*end]) || is_outage(*end))
        {
            if kept.role != Role::Glitch && !runs[end].is_below(kept) {
                candidates.push(start..end);
            }
        }
    }
    candidates
}

/// Whether counting the runs in `glitch`, with each fall as a reset, would give far more growth
/// than is plausible.
fn would_overcount(runs: &[Run], glitch: &Range<usize>) -> bool {
    let before = glitch.start - 1;
    let after = glitch.end;
    let growth = |pair: &[Run]| {
        if pair[1].is_below(&pair[0]) {
            pair[1].value.abs()
        } else {
            pair[1].value - pair[0].value
        }
    };
    let counted_growth: f64 = runs[before..=after].windows(2).map(growth).sum();
    let net_growth = runs[after].value - runs[before].value;
    counted_growth > IMPLAUSIBLE_STEPS * net_growth
        && counted_growth > IMPLAUSIBLE_STEPS * UsualStep::around(runs, before, after).size
}

/// Whether the last run is a single value that jumps far beyond the counter's usual growth.
pub(super) fn ends_in_jump(runs: &[Run]) -> bool {
    let [.., before, last] = runs else {
        return false;
    };
    // Two values are too few to estimate the usual growth.
    let has_history = runs.len() > 2 || before.count > 1;
    if last.count > 1
        || last.is_recorded()
        || last.role != Role::Rise
        || before.role == Role::Glitch
        || !has_history
    {
        return false;
    }
    let mut usual = UsualStep::around(runs, runs.len() - 2, runs.len() - 1);
    // A counter that never rose has no usual duration of a rise, so use its reporting interval.
    let reporting_interval = (before.count > 1)
        .then(|| (before.last_time - before.first_time) / (before.count as i128 - 1));
    usual.length = usual.length.or(reporting_interval);
    last.value - before.value > JUMP_STEPS * usual.scaled_to(last.first_time - before.last_time)
}
