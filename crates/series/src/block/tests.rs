use std::collections::BTreeSet;

use fastrand::Rng;

use super::*;
use crate::{Number, Reading, Value, time::from_nanos};

fn number(text: &str) -> Value {
    Value::Number(text.parse().unwrap())
}

fn random_value(random: &mut Rng, kind: u8) -> Value {
    match kind {
        0 => number(&random.i16(..).to_string()),
        1 => number(&format!("{}.{:02}", random.i8(..), random.u8(..100))),
        2 => number(&format!(
            "{:e}",
            (random.f64() - 0.5) * 10_f64.powi(random.i32(-120..120))
        )),
        3 => number(&random.u64(..).to_string()),
        4 => number(&format!("{}.{}7", random.i64(..), random.u32(..))),
        5 => Value::Number(Number::Int((1 << 53) + random.i128(-2..3))),
        6 => Value::Number(Number::Float(
            random.choice([-0.0, 1.0, 1e-130, 0.1 + 0.2]).unwrap(),
        )),
        7 => Value::Bool(random.bool()),
        8 => Value::Text((0..random.u8(..5)).map(|_| random.char(..)).collect()),
        9 => {
            let inner = random.u8(..10);
            Value::List(vec![
                Value::Null,
                Value::Map([("k".into(), random_value(random, inner))].into()),
            ])
        }
        _ => {
            let any_kind = random.u8(..10);
            random_value(random, any_kind)
        }
    }
}

fn round_trip(readings: &[Reading], day: Day) -> Vec<u8> {
    let bytes = encode(readings.iter().cloned().collect(), day).unwrap();
    let frame = decode(&bytes, day, |_| true).unwrap();
    // Compared as text, because `==` does not distinguish 0.0 from -0.0.
    assert_eq!(
        format!("{:?}", frame.readings(0..frame.times.len())),
        format!("{readings:?}")
    );
    bytes
}

#[test]
fn every_kind_of_value_round_trips_and_damage_is_detected() {
    let random = &mut Rng::with_seed(4);
    for _ in 0..300 {
        let day: Day = random
            .choice(["0001-01-01", "1969-12-31", "2025-08-11", "9998-12-31"])
            .unwrap()
            .parse()
            .unwrap();
        let step = random.choice([1, 1_000_000, 60_000_000_000]).unwrap();
        let times = BTreeSet::from_iter(
            (0..random.u8(1..)).map(|_| random.i128(0..86_400_000_000_000 / step) * step),
        );
        let fields = Vec::from_iter(
            (0..random.u8(..6)).map(|_| (random.u8(..11), random.choice([0.1, 1.0]).unwrap())),
        );
        let mut readings = Vec::new();
        for time in times {
            let mut reading = Reading {
                at: from_nanos(day.start().as_nanosecond() + time),
                fields: [].into(),
            };
            for (index, (kind, fill_rate)) in fields.iter().enumerate() {
                if random.f64() < *fill_rate {
                    reading
                        .fields
                        .insert(format!("f{index}"), random_value(random, *kind));
                }
            }
            readings.push(reading);
        }
        let mut bytes = round_trip(&readings, day);
        let position = random.usize(..bytes.len());
        assert!(decode(&bytes[..position], day, |_| true).is_none());
        bytes[position] ^= random.u8(1..);
        assert!(decode(&bytes, day, |_| true).is_none());
    }
}

/// The readings in `format-1.block`, which cover every column encoding and columns with gaps.
fn format_1_readings() -> (Vec<Reading>, Day) {
    let day: Day = "2025-08-11".parse().unwrap();
    let reading = |index: i128| {
        let mixed_values = [
            number("18446744073709551615"),
            number("3.14159265358979323846264338327950288"),
            number("-0.000001"),
            Value::Bool(true),
            Value::Text("température".into()),
            Value::List(vec![
                Value::Null,
                Value::Map([("k".into(), number("1"))].into()),
            ]),
        ];
        let mut fields = vec![("scaled", number(&format!("{}.{}", index % 23, index % 10)))];
        fields.push(("doubles", (1.0 / (index + 3) as f64).into()));
        fields.extend(
            (index % 7 == 3).then(|| ("mixed", mixed_values[index as usize / 7 % 6].clone())),
        );
        fields.extend((index % 5 == 1).then(|| ("gaps", number(&index.to_string()))));
        let at = from_nanos(day.start().as_nanosecond() + index * 300_000_000_000 + index % 3);
        Reading {
            at,
            fields: fields
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        }
    };
    ((0..288).map(reading).collect(), day)
}

/// The file stands for the blocks that installations have stored. Never regenerate it.
#[test]
fn a_stored_block_of_format_1_decodes() {
    let (readings, day) = format_1_readings();
    let frame = decode(include_bytes!("format-1.block"), day, |_| true).unwrap();
    assert_eq!(frame.readings(0..frame.times.len()), readings);
}
