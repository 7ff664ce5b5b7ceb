//! Compares `increase`, `integral` and `time_above` with a simple reference implementation, for
//! random bucket sizes, page sizes and ranges.

use fastrand::Rng;
use jiff::Timestamp;

use crate::support::*;

/// 2025-11-10T00:00:00Z
const START: i64 = 1_762_732_800;
const DAYS: i64 = 6;
const THRESHOLD: f64 = 50.0;

struct Sample {
    second: i64,
    level: f64,
    /// The value that the meter reports.
    meter: f64,
    /// What really happened to the meter since the previous sample.
    event: Event,
}

#[derive(Clone, Copy, PartialEq)]
enum Event {
    Rise,
    Glitch,
    Reset,
    Replacement,
}

/// Random runs of regular readings, bursts and long gaps. The meter's faults are far enough apart
/// that each has only one interpretation.
fn random_samples(random: &mut Rng) -> Vec<Sample> {
    let mut samples = Vec::new();
    let mut second = START + random.i64(0..3_600);
    let mut register = 1_000_000.0;
    let mut step = 900;
    while second < START + DAYS * 86_400 {
        let event = match random.u8(..3) {
            _ if samples.len() % 40 != 20 => Event::Rise,
            0 => Event::Glitch,
            1 if register > 10_000.0 => Event::Replacement,
            _ => Event::Reset,
        };
        let rise = f64::from(random.u8(8..12));
        register = match event {
            Event::Rise | Event::Glitch => register + rise,
            Event::Reset => rise,
            Event::Replacement => (register * 0.95_f64).floor(),
        };
        let meter = if event == Event::Glitch {
            4e9
        } else {
            register
        };
        samples.push(Sample {
            second,
            level: f64::from(random.u8(..100)),
            meter,
            event,
        });
        if random.u8(..8) == 0 {
            step = [5, 300, 900, 2_700][random.usize(..4)];
        }
        second += if random.u8(..120) == 0 {
            random.i64(20_000..130_000)
        } else {
            step
        };
    }
    // End some samples after the last fault, because only later values reveal a glitch.
    samples.truncate(samples.len() / 40 * 40 + 15);
    samples
}

/// The meter's `increase`, and the level's `integral` and `time_above`, in the range `from..to`.
fn expected(samples: &[Sample], from: i64, to: i64) -> [f64; 3] {
    let overlap =
        |a: &Sample, b: &Sample| (a.second.max(from), b.second.min(to).max(a.second.max(from)));
    let mut increase = 0.0;
    let kept = Vec::from_iter(
        samples
            .iter()
            .filter(|sample| sample.event != Event::Glitch),
    );
    for (a, b) in kept.iter().zip(&kept[1..]) {
        let (start, end) = overlap(a, b);
        increase += match b.event {
            Event::Rise => {
                (b.meter - a.meter) * (end - start) as f64 / (b.second - a.second) as f64
            }
            Event::Reset if (from..to).contains(&b.second) => b.meter,
            _ => 0.0,
        };
    }
    let mut integral = 0.0;
    let mut above = 0.0;
    let lengths = Vec::from_iter(
        samples
            .windows(2)
            .map(|pair| pair[1].second - pair[0].second),
    );
    for (index, (a, b)) in samples.iter().zip(&samples[1..]).enumerate() {
        let (start, end) = overlap(a, b);
        let length = lengths[index];
        let neighbours = &lengths[index.saturating_sub(1)..lengths.len().min(index + 2)];
        let is_line = neighbours
            .iter()
            .all(|other| length <= 3 * other && *other <= 3 * length);
        let slope = if is_line {
            (b.level - a.level) / length as f64
        } else {
            0.0
        };
        let level_at = |second: i64| a.level + slope * (second - a.second) as f64;
        integral += (level_at(start) + level_at(end)) / 2.0 * (end - start) as f64 / 3_600.0;
        above += if a.level > THRESHOLD {
            (end - start) as f64
        } else {
            0.0
        };
    }
    [increase, integral, above]
}

async fn compare_one_query(app: &App, samples: &[Sample], random: &mut Rng) {
    let mut edge = || match random.u8(..3) {
        0 => samples[random.usize(..samples.len())].second,
        _ => START + random.i64(-7_200..DAYS * 86_400 + 7_200),
    };
    let mut edges = [edge(), edge()];
    edges.sort_unstable();
    let size = [420, 3_600, 5 * 3_600, 86_400][random.usize(..4)];
    let from = edges[0];
    let to = (edges[1] + 1).min(from + 60 * size);
    let limit = random.i64(1..=12).max((to - from) / size / 6);
    let fields = ["", "&fields=meter,level"][random.usize(..2)];
    let query = format!(
        "{METRICS}/aggregate?fn=increase,integral,time_above&threshold={THRESHOLD}\
         &from={from}&to={to}&every={size}s&limit={limit}{fields}"
    );
    let items = app.all(&query).await;
    for start in (from / size * size..to).step_by(size as usize) {
        let timestamp = Timestamp::from_second(start).unwrap().to_string();
        let item = items
            .iter()
            .find(|item| item["timestamp"] == timestamp)
            .unwrap_or(&Value::Null);
        let expected = expected(samples, start.max(from), (start + size).min(to));
        for (name, expected) in ["meter.increase", "level.integral", "level.time_above"]
            .into_iter()
            .zip(expected)
        {
            let found = item[name].as_f64().unwrap_or(0.0);
            assert!(
                (found - expected).abs() < 1e-6,
                "{query}\n{name} at {timestamp}: {found}, not {expected}"
            );
        }
    }
}

#[tokio::test]
async fn interval_functions_match_the_reference_from_rows_and_from_blocks() {
    for seed in 0..3 {
        let mut random = Rng::with_seed(seed);
        let samples = random_samples(&mut random);
        let app = App::with_domain().await;
        let reading = |sample: &Sample| json!({"timestamp": sample.second, "meter": sample.meter, "level": sample.level});
        app.post(
            &format!("{METRICS}?mode=replace"),
            Value::from_iter(samples.iter().map(reading)),
        )
        .await
        .is(200);
        for _ in 0..12 {
            compare_one_query(&app, &samples, &mut random).await;
        }
        app.run_worker().await;
        assert!(app.digests("day#").await.len() >= 3);
        for _ in 0..12 {
            compare_one_query(&app, &samples, &mut random).await;
        }
    }
}
