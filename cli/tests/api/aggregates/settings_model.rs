//! Compares figures that depend on settings and corrections with a simple reference implementation,
//! for random bucket sizes, page sizes and ranges.

use fastrand::Rng;
use jiff::Timestamp;

use super::intervals::change_thing;
use crate::support::*;

/// 2025-11-10T00:00:00Z
const START: i64 = 1_762_732_800;
const END: i64 = START + 5 * 86_400;
const HOLD: i64 = 3_000;
const FIGURES: [&str; 5] = [
    "meter.increase",
    "double.increase",
    "level.integral",
    "level.coverage",
    "level.time_mean",
];

struct Sample {
    second: i64,
    level: f64,
    meter: f64,
    is_glitch: bool,
}

/// A thing's readings and corrections, and what its meter really counted.
#[derive(Default)]
struct History {
    samples: Vec<Sample>,
    corrections: Vec<Value>,
    correction_times: Vec<i64>,
    /// The start and the scale of each calibration. Its offset is 100 times its scale.
    scales: Vec<(i64, f64)>,
    /// The start, the end and the uncalibrated amount of each stretch of even growth.
    growth: Vec<(i64, i64, f64)>,
}

fn rfc3339(second: i64) -> String {
    Timestamp::from_second(second).unwrap().to_string()
}

fn overlap(start: i64, end: i64, from: i64, to: i64) -> f64 {
    (end.min(to) - start.max(from)).max(0) as f64
}

impl History {
    /// All times are multiples of ten minutes, so corrections often coincide with readings and with
    /// the edges of buckets.
    fn random(random: &mut Rng) -> Self {
        let mut history = Self::default();
        let mut register = 50_000.0;
        let mut known_at = None;
        let mut plain_values = 0;
        let mut second = START;
        while second < END {
            let is_replaced = random.u8(..40) == 0 || second == START;
            let is_read = random.u8(..4) > 0 && second != START;
            let is_glitch = is_read && !is_replaced && plain_values > 5 && random.u8(..20) == 0;
            if is_replaced || (is_read && !is_glitch) {
                let rise = f64::from(random.u8(8..12));
                register += rise;
                history
                    .growth
                    .extend(known_at.map(|start| (start, second, rise)));
                known_at = Some(second);
            }
            if is_replaced {
                let new = f64::from(random.u32(1..100) * 1_000);
                history.replace(second, register, new);
                register = new;
            }
            if random.u8(..60) == 0 {
                history.calibrate(second, [0.5, 1.0, 2.0][random.usize(..3)]);
            }
            if is_read {
                history.samples.push(Sample {
                    second,
                    level: f64::from(random.u8(..100)),
                    meter: if is_glitch { 4e9 } else { register },
                    is_glitch,
                });
                plain_values += 1;
            }
            if is_glitch || history.correction_times.last() == Some(&second) {
                plain_values = 0;
            }
            second += 600
                * if random.u8(..50) == 0 {
                    random.i64(5..100)
                } else {
                    1
                };
        }
        history.replace(second, register + 7.0, 0.0);
        history
            .growth
            .extend(known_at.map(|start| (start, second, 7.0)));
        history
    }

    fn replace(&mut self, second: i64, old: f64, new: f64) {
        self.correction_times.push(second);
        self.corrections
            .push(json!({"field": "meter", "at": rfc3339(second), "old": old, "new": new}));
    }

    fn calibrate(&mut self, second: i64, scale: f64) {
        self.correction_times.push(second);
        self.scales.push((second, scale));
        let from = rfc3339(second);
        self.corrections
            .push(json!({"field": "meter", "from": from, "scale": scale, "offset": 100.0 * scale}));
    }

    fn scale_at(&self, second: i64) -> f64 {
        let current = self.scales.iter().rfind(|(from, _)| *from <= second);
        current.map_or(1.0, |(_, scale)| *scale)
    }

    fn meter_increase(&self, from: i64, to: i64) -> f64 {
        let mut total = 0.0;
        for &(start, end, amount) in &self.growth {
            for step in (start..end).step_by(600) {
                let share = overlap(step, step + 600, from, to) / (end - start) as f64;
                total += amount * share * self.scale_at(step);
            }
        }
        total
    }

    /// The increase of the computed field `meter * 2`.
    fn computed_increase(&self, from: i64, to: i64) -> f64 {
        let kept = Vec::from_iter(self.samples.iter().filter(|sample| !sample.is_glitch));
        let mut total = 0.0;
        for (a, b) in kept.iter().zip(&kept[1..]) {
            let is_between = |time: &i64| a.second < *time && *time <= b.second;
            if !self.correction_times.iter().any(is_between) {
                let share = overlap(a.second, b.second, from, to) / (b.second - a.second) as f64;
                total += 2.0 * (b.meter - a.meter) * self.scale_at(a.second) * share;
            }
        }
        total
    }

    /// The values of [`FIGURES`] in the range `from..to`.
    fn expected(&self, from: i64, to: i64) -> [f64; 5] {
        let mut area = 0.0;
        let mut coverage = 0.0;
        for (index, sample) in self.samples.iter().enumerate() {
            let next = self.samples.get(index + 1);
            let (end, end_level) = match next.filter(|next| next.second - sample.second <= HOLD) {
                Some(next) => (next.second, next.level),
                None => (sample.second + HOLD, sample.level),
            };
            let seconds = overlap(sample.second, end, from, to);
            let middle = (from - sample.second).max(0) as f64 + seconds / 2.0;
            let slope = (end_level - sample.level) / (end - sample.second) as f64;
            area += (sample.level + slope * middle) * seconds;
            coverage += seconds;
        }
        [
            self.meter_increase(from, to),
            self.computed_increase(from, to),
            area / 3_600.0,
            coverage,
            area / coverage.max(1.0),
        ]
    }
}

async fn compare_one_query(app: &App, history: &History, random: &mut Rng) {
    let times = &history.correction_times;
    let mut edge = || match random.u8(..3) {
        0 => random.i64(START - 7_200..END + 7_200),
        1 => times[random.usize(..times.len())],
        _ => times[random.usize(..times.len())] + random.i64(-900..900),
    };
    let mut edges = [edge(), edge()];
    edges.sort_unstable();
    let size = [420, 600, 3_600, 86_400][random.usize(..4)];
    let from = edges[0];
    let to = edges[1].clamp(from + 1, from + 40 * size);
    let limit = random.i64(1..=12).max((to - from) / size / 5);
    let fields = ["", "&fields=meter,double,level"][random.usize(..2)];
    let query = format!(
        "{METRICS}/aggregate?fn=increase,integral,coverage,time_mean\
         &from={from}&to={to}&every={size}s{fields}"
    );
    let items = app.all(&format!("{query}&limit={limit}")).await;
    for start in (from / size * size..to).step_by(size as usize) {
        let timestamp = rfc3339(start);
        let item = items.iter().find(|item| item["timestamp"] == timestamp);
        let expected = history.expected(start.max(from), (start + size).min(to));
        for (name, expected) in FIGURES.into_iter().zip(expected) {
            let found = item.and_then(|item| item[name].as_f64()).unwrap_or(0.0);
            assert!(
                (found - expected).abs() < 1e-6,
                "{query}&limit={limit}\n{name} at {timestamp}: {found}, not {expected}"
            );
        }
    }
    let filled = format!("{query}&fill=previous");
    let paged = app.all(&format!("{filled}&limit={limit}")).await;
    assert_eq!(
        column(&paged, "level.time_mean"),
        column(&app.all(&filled).await, "level.time_mean"),
        "{filled}&limit={limit}"
    );
}

#[tokio::test]
async fn figures_with_settings_and_corrections_match_the_reference() {
    for (seed, meter) in [
        (0, json!({})),
        (1, json!({"counter": "meter", "max_rate": 50})),
        (2, json!({"counter": "resets"})),
    ] {
        let mut random = Rng::with_seed(seed);
        let history = History::random(&mut random);
        assert!(history.scales.len() > 1 && history.corrections.len() > history.scales.len() + 3);
        let app = App::with_domain().await;
        let reading = |sample: &Sample| json!({"timestamp": sample.second, "meter": sample.meter, "level": sample.level});
        let rows = Value::from_iter(history.samples.iter().map(reading));
        app.post(&format!("{METRICS}?mode=replace"), rows)
            .await
            .is(200);
        let fields = json!({
            "meter": meter,
            "double": {"expression": "meter * 2"},
            "level": {"interpolation": "linear", "hold": format!("{HOLD}s")},
        });
        let settings = json!({"fields": fields, "corrections": history.corrections});
        change_thing(&app, settings).await;
        for _ in 0..10 {
            compare_one_query(&app, &history, &mut random).await;
        }
        app.run_worker().await;
        assert!(app.digests("day#").await.len() >= 3);
        for _ in 0..10 {
            compare_one_query(&app, &history, &mut random).await;
        }
    }
}
