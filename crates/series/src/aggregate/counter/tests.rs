//! Tests `increase` against simulated counters whose true growth is known.

use fastrand::Rng;

use crate::{
    Number, Value,
    aggregate::{Function, IntervalTracker, Plan, PriorValues, Summary, split_by_bucket},
};

const HOUR: i128 = 3_600_000_000_000;

type Samples = Vec<(i128, Number)>;

/// The increase within `range`. Like a query, this reads only as far before and after the range as
/// the tracker needs.
fn increase_in(values: &Samples, range: std::ops::Range<i128>) -> Option<Value> {
    let plan = Plan::new(&[Function::Increase], None);
    let (earlier, later) = values.split_at(values.partition_point(|(time, _)| *time < range.start));
    let mut prior = PriorValues::new(plan, Default::default(), range.start);
    for (time, number) in earlier.iter().rev() {
        if !prior.is_enough() {
            prior.push_older(*time, number, number);
        }
    }
    let mut tracker = IntervalTracker::new(prior);
    for value in later {
        if value.0 < range.end || !tracker.is_settled_before(range.end) {
            tracker.extend([value.clone()].into_iter(), [value.clone()].into_iter());
        }
    }
    tracker.finish(0);
    let mut summary = Summary::default();
    let [_, growth] = tracker.take_intervals();
    split_by_bucket(&growth, range.clone(), |_| range.clone())
        .for_each(|share| summary.add_intervals(&share, &plan));
    summary.result(Function::Increase)
}

fn as_float(result: Option<Value>) -> f64 {
    result
        .and_then(|value| value.numeric())
        .map_or(0.0, |number| number.to_f64())
}

fn hourly_increase(values: &str) -> String {
    let values = (0..)
        .zip(values.split(' '))
        .map(|(hour, value)| (hour * HOUR, value.parse().unwrap()))
        .collect();
    serde_json::to_string(&increase_in(&values, 0..i128::MAX)).unwrap()
}

#[test]
fn each_kind_of_fall_is_classified() {
    for (values, expected, kind) in [
        ("300 120 300 301", "1", "a low glitch"),
        ("300 120 300 301 120 302", "2", "two low glitches"),
        ("700 0 702", "2", "a zero"),
        (
            "5000 5001 5002 0 5003 0 5004 0 5005",
            "5",
            "every other value is a zero",
        ),
        (
            "700 0 702 0 704 0 706",
            "6",
            "nothing but zeros between the values",
        ),
        ("100 65535 101 65535 102", "2", "two high glitches"),
        (
            "96 97 98 99 100 65535 101 65535 102 103",
            "7",
            "a true value between two high glitches",
        ),
        (
            "0 800 0 810 0 790 0 900",
            "3300",
            "daily totals that are read twice a day",
        ),
        ("700 0 0 0 0 0 0 702", "2", "an outage"),
        (
            "700 -1 -1 -1 -1 -1 702",
            "2",
            "an outage with an error code",
        ),
        ("100 101 65535 65535 102 103", "3", "a high glitch"),
        (
            "699 700 0 9999 702 703",
            "4",
            "a low and a high glitch together",
        ),
        ("8 10 12 11.9 14 16", "8", "jitter"),
        ("900 910 3 8", "18", "a reset"),
        ("0 2 4 0 0 5 9 0 8.5 12", "25", "daily totals"),
        ("0 1 0 1 0 0 1", "3", "a switch"),
        ("5390 5395 5400 1260 1265", "15", "a replacement"),
        (
            "10000 9500 9501 9502 9503 9504",
            "4",
            "a replacement by a slightly lower meter",
        ),
        ("100 101 102 99999", "2", "a final jump"),
        ("100 101 102 99999 100000", "99900", "a confirmed jump"),
        ("100 5000", "4900", "two values"),
        (
            "18446744073709551610 18446744073709551615",
            "5",
            "large integers",
        ),
    ] {
        assert_eq!(hourly_increase(values), expected, "{kind}: {values}");
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Steady,
    DailyTotal,
    SolarDailyTotal,
    Restarts,
    LowGlitches,
    HighGlitches,
    Outages,
    Dropouts,
    Jitter,
    Overflow,
    Replacement,
    RainGauge,
    DailyRainGauge,
}

const KINDS: [Kind; 13] = [
    Kind::Steady,
    Kind::DailyTotal,
    Kind::SolarDailyTotal,
    Kind::Restarts,
    Kind::LowGlitches,
    Kind::HighGlitches,
    Kind::Outages,
    Kind::Dropouts,
    Kind::Jitter,
    Kind::Overflow,
    Kind::Replacement,
    Kind::RainGauge,
    Kind::DailyRainGauge,
];

/// The true growth during one interval, in units of the counter's last digit.
fn true_step(kind: Kind, hour_of_day: f64, usual: i64, is_raining: bool, random: &mut Rng) -> i64 {
    match kind {
        Kind::SolarDailyTotal => {
            let sun = ((hour_of_day - 6.0) / 12.0 * std::f64::consts::PI)
                .sin()
                .max(0.0);
            (usual as f64 * 3.0 * sun * random.f64()) as i64
        }
        Kind::RainGauge | Kind::DailyRainGauge => 2 * i64::from(is_raining) * random.i64(0..8),
        _ if random.u8(..20) == 0 => random.i64(0..=6 * usual),
        _ => random.i64(0..=2 * usual),
    }
}

/// One to two weeks of a counter's values, and the true growth from the first to the last.
fn simulate_counter(kind: Kind, random: &mut Rng) -> (Samples, f64) {
    let per_day = [24, 48, 96][random.usize(..3)];
    let count = per_day * random.i64(7..15);
    let is_rain = matches!(kind, Kind::RainGauge | Kind::DailyRainGauge);
    let is_daily = matches!(
        kind,
        Kind::DailyTotal | Kind::SolarDailyTotal | Kind::DailyRainGauge
    );
    let scale = if is_rain {
        10.0
    } else {
        [1.0, 10.0, 1_000.0][random.usize(..3)]
    };
    let usual = [3, 20, 150][random.usize(..3)];
    let mut register = match kind {
        _ if is_daily => 0,
        Kind::Overflow => 65_536 - usual * random.i64(1..count / 2).min(400),
        _ => usual * random.i64(100..100_000),
    };
    let replaced_at = random.i64(2..count - 2);
    let mut true_growth = 0;
    let mut is_raining = false;
    let mut wrong_values_left = 0;
    let mut values = Vec::new();
    for index in 0..count {
        let restarts = kind == Kind::Restarts && random.u8(..100) == 0;
        if restarts || (is_daily && index % per_day == 0) {
            register = 0;
        }
        is_raining = random.u8(..100) < if is_raining { 80 } else { 3 };
        let hour_of_day = (index % per_day * 24) as f64 / per_day as f64;
        let step = if index == 0 {
            0
        } else {
            true_step(kind, hour_of_day, usual, is_raining, random)
        };
        register += step;
        true_growth += step;
        match kind {
            Kind::Overflow => register %= 65_536,
            Kind::Replacement if index == replaced_at => register = random.i64(0..register - step),
            _ => {}
        }
        if wrong_values_left == 0 && index > 0 && random.u8(..60) == 0 {
            wrong_values_left = if kind == Kind::Outages {
                random.u8(1..30)
            } else {
                random.u8(1..=3)
            };
        }
        let reported = match kind {
            Kind::Dropouts if index > 0 && index < count - 1 && random.u8(..3) == 0 => 0,
            _ if wrong_values_left == 0 || index == count - 1 => register,
            Kind::LowGlitches => random.i64(0..register),
            Kind::HighGlitches => register * random.i64(2..100),
            Kind::Outages => 0,
            Kind::Jitter => register - random.i64(0..=2 * usual),
            _ => register,
        };
        wrong_values_left = wrong_values_left.saturating_sub(1);
        let is_lost = index > 0 && index < count - 1 && random.u8(..50) == 0;
        if !is_lost {
            values.push((
                i128::from(index) * 24 * HOUR / i128::from(per_day),
                Number::from_f64(reported as f64 / scale),
            ));
        }
    }
    (values, true_growth as f64 / scale)
}

#[test]
fn nearly_all_made_up_counters_are_within_a_percent_of_the_truth() {
    const COUNTERS_PER_KIND: usize = 100;
    let mut random = Rng::with_seed(13);
    let mut total_correct = 0;
    for kind in KINDS {
        let is_correct = |_: &usize| {
            let (values, true_growth) = simulate_counter(kind, &mut random);
            (as_float(increase_in(&values, 0..i128::MAX)) - true_growth).abs()
                <= true_growth / 100.0
        };
        let correct = (0..COUNTERS_PER_KIND).filter(is_correct).count();
        println!("{kind:?}: {correct} of {COUNTERS_PER_KIND}");
        total_correct += correct;
    }
    let total = COUNTERS_PER_KIND * KINDS.len();
    assert!(
        total_correct * 100 >= total * 97,
        "{total_correct} of {total}"
    );
}

#[test]
fn the_parts_of_a_range_add_up_to_the_whole() {
    let mut random = Rng::with_seed(14);
    for kind in KINDS.into_iter().cycle().take(120) {
        let (values, _) = simulate_counter(kind, &mut random);
        let end = values[values.len() - 1].0 + 1;
        let mut edges = Vec::from_iter((0..12).map(|_| random.i128(1..end)).chain([0, end]));
        edges.sort_unstable();
        let parts: f64 = edges
            .windows(2)
            .map(|part| as_float(increase_in(&values, part[0]..part[1])))
            .sum();
        let whole = as_float(increase_in(&values, 0..end));
        assert!(
            (parts - whole).abs() <= whole * 1e-9,
            "{kind:?}: {parts} in parts, {whole} as a whole"
        );
    }
}
