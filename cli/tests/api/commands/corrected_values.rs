//! A property test: ranges, latest values, aggregates, rules, InfluxQL and exports all give the
//! corrected values of a simple model, from rows and from digests. A backup keeps the stored values.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;

use super::Shell;
use crate::{alerts::ALERTS, support::*};

const DOMAIN: &str = "/v1/domains/acme";
const FIELDS: [&str; 5] = ["volts", "amps", "power", "load", "ohms"];
/// The readings start three days before [`NOW`], so that some of them get day blocks.
const START: i64 = 1_763_640_000 - 3 * 86_400;
const READINGS: i64 = 120;
const STEP: i64 = 2_100;
const RATING: f64 = 4.0;
const LOAD_LIMIT: f64 = 40.0;

/// The values of one reading.
type Values = BTreeMap<&'static str, f64>;
/// Readings by their time in epoch seconds.
type History = BTreeMap<i64, Values>;

struct Calibration {
    field: &'static str,
    from: i64,
    scale: f64,
    offset: f64,
}

struct Model {
    calibrations: Vec<Calibration>,
    stored: History,
}

fn time(second: i64) -> String {
    Timestamp::from_second(second).unwrap().to_string()
}

fn second(time: &Value) -> i64 {
    let time: Timestamp = time.as_str().unwrap().parse().unwrap();
    time.as_second()
}

/// A reading can lack any field, and can have a stored value of the computed field `power`.
fn random_values(random: &mut Rng, stores_power: bool) -> Values {
    let mut values = Values::from([("rssi", -70.0)]);
    if random.f64() < 0.7 {
        values.insert("volts", f64::from(random.i32(2_200..2_400)) / 10.0);
    }
    if random.f64() < 0.7 {
        values.insert("amps", f64::from(random.i32(0..4) * 45) / 10.0);
    }
    if stores_power && random.f64() < 0.2 {
        values.insert("power", f64::from(random.i32(0..40)) / 10.0);
    }
    values
}

impl Model {
    fn new(random: &mut Rng, stores_power: bool) -> Self {
        let mut calibrations = Vec::new();
        for index in 0..4 {
            calibrations.push(Calibration {
                field: FIELDS[random.usize(..3)],
                // Every second calibration starts exactly at a reading.
                from: START + (index * 30 + random.i64(0..30)) * STEP + index % 2,
                scale: [1.0, 1.02, 0.5][random.usize(..3)],
                offset: [0.0, -0.4, 1.5][random.usize(..3)],
            });
        }
        let times = (0..READINGS).map(|index| START + index * STEP);
        let stored = times
            .map(|at| (at, random_values(random, stores_power)))
            .collect();
        Self {
            calibrations,
            stored,
        }
    }

    fn settings(&self) -> Value {
        let corrections = Vec::from_iter(self.calibrations.iter().map(|entry| {
            json!({"field": entry.field, "from": time(entry.from), "scale": entry.scale, "offset": entry.offset})
        }));
        json!({"attributes": {"rating": RATING}, "corrections": corrections, "fields": {
            "power": {"expression": "volts * amps / 1000"},
            "load": {"expression": "100 * power / attributes.rating"},
            "ohms": {"expression": "volts / amps"},
        }})
    }

    fn calibrate(&self, values: &mut Values, field: &'static str, at: i64) {
        let mut calibrations = self.calibrations.iter();
        let current = calibrations.rfind(|entry| entry.field == field && entry.from <= at);
        if let Some((value, calibration)) = values.get_mut(field).zip(current) {
            *value = *value * calibration.scale + calibration.offset;
        }
    }

    fn correct(&self, at: i64, stored: &Values) -> Values {
        let mut values = stored.clone();
        self.calibrate(&mut values, "volts", at);
        self.calibrate(&mut values, "amps", at);
        if let Some((&volts, &amps)) = values.get("volts").zip(values.get("amps")) {
            values.entry("power").or_insert(volts * amps / 1000.0);
            values.extend((amps != 0.0).then_some(("ohms", volts / amps)));
        }
        self.calibrate(&mut values, "power", at);
        if let Some(power) = values.get("power") {
            values.insert("load", 100.0 * power / RATING);
        }
        values
    }

    /// The field's corrected values, oldest first.
    fn series(&self, field: &str) -> Vec<(i64, f64)> {
        let readings = self.stored.iter();
        readings
            .filter_map(|(at, stored)| Some((*at, *self.correct(*at, stored).get(field)?)))
            .collect()
    }
}

fn body(history: &History) -> Value {
    let reading = |(at, values): (&i64, &Values)| {
        let mut reading = json!(values);
        reading["timestamp"] = json!(at);
        reading
    };
    history.iter().map(reading).collect()
}

#[track_caller]
fn assert_close(found: &[(i64, f64)], expected: &[(i64, f64)], what: &str) {
    let is_close = |(a, b): (&(i64, f64), &(i64, f64))| a.0 == b.0 && (a.1 - b.1).abs() < 1e-9;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{what}:\n{found:?}\n{expected:?}"
    );
}

fn series_of(items: &[Value], property: &str) -> Vec<(i64, f64)> {
    let point = |item: &Value| Some((second(&item["timestamp"]), item[property].as_f64()?));
    items.iter().filter_map(point).collect()
}

async fn check_ranges(app: &App, field: &str, expected: &[(i64, f64)]) {
    for path in [
        METRICS.to_owned(),
        format!("{METRICS}?fields={field}&limit=50"),
        format!("{DOMAIN}/metrics?fields={field}&by=thing"),
        format!("{DOMAIN}/metrics?fields={field}&via=time_index"),
    ] {
        assert_close(&series_of(&app.all(&path).await, field), expected, &path);
    }
    let mut items = app
        .all(&format!("{METRICS}?fields={field}&order=desc&limit=50"))
        .await;
    items.reverse();
    assert_close(&series_of(&items, field), expected, "newest first");
}

async fn check_latest(app: &App, field: &str, expected: &[(i64, f64)]) {
    for query in [String::new(), format!("?fields={field}")] {
        let reply = app.get(&format!("{METRICS}/latest{query}")).await.is(200);
        let found = series_of(std::slice::from_ref(&reply["fields"][field]), "value");
        assert_close(
            &found,
            &expected[expected.len() - 1..],
            &format!("latest {field}{query}"),
        );
    }
}

async fn check_aggregates(app: &App, field: &str, expected: &[(i64, f64)]) {
    let mut sums = BTreeMap::new();
    for (at, value) in expected {
        *sums.entry(at - at % 21_600).or_default() += value;
    }
    let items = app
        .all(&format!(
            "{METRICS}/aggregate?fields={field}&every=6h&fn=sum"
        ))
        .await;
    let found = series_of(&items, &format!("{field}.sum"));
    assert_close(&found, &Vec::from_iter(sums), &format!("sums of {field}"));
}

async fn influxql(app: &App, query: &str) -> Vec<(i64, f64)> {
    let mut form = form_urlencoded::Serializer::new(String::new());
    let form = form.append_pair("q", query).finish();
    let reply = app.post("/query?db=acme&epoch=s", form).await.is(200);
    let rows = reply["results"][0]["series"][0]["values"].as_array();
    let point = |row: &Value| (row[0].as_i64().unwrap(), row[1].as_f64().unwrap());
    rows.into_iter().flatten().map(point).collect()
}

async fn check_influxql(app: &App, field: &str, expected: &[(i64, f64)]) {
    let query = format!("SELECT {field} FROM metrics");
    assert_close(&influxql(app, &query).await, expected, &query);
    let positive = expected
        .iter()
        .map(|(_, value)| *value)
        .filter(|value| *value > 0.05);
    let query = format!("SELECT sum({field}) FROM metrics WHERE {field} > 0.05");
    assert_close(&influxql(app, &query).await, &[(0, positive.sum())], &query);
}

async fn check_queries(shell: &Shell, model: &Model) {
    let export = shell.ok("export --domain acme --format ndjson", &[]).await;
    let exported = Vec::from_iter(
        export
            .lines()
            .map(|line| serde_json::from_str(line).unwrap()),
    );
    let raw = shell.all(&format!("{METRICS}?raw=true")).await;
    for field in FIELDS {
        let expected = model.series(field);
        check_ranges(shell, field, &expected).await;
        check_latest(shell, field, &expected).await;
        check_aggregates(shell, field, &expected).await;
        check_influxql(shell, field, &expected).await;
        assert_close(&series_of(&exported, field), &expected, "export");
        let stored = model
            .stored
            .iter()
            .filter_map(|(at, values)| Some((*at, *values.get(field)?)));
        assert_close(&series_of(&raw, field), &Vec::from_iter(stored), "raw");
    }
}

/// Sends readings as they happen, under a rule on a field that is computed from a computed field.
/// Returns how many alerts there were.
async fn check_rule(app: &App, model: &mut Model, random: &mut Rng) -> usize {
    let mut expected = Vec::new();
    let mut is_firing = false;
    for index in 0..12 {
        let at = app.now().as_second();
        let values = match index {
            0 => Values::from([("power", 0.0), ("volts", 0.0), ("amps", 0.0)]),
            _ => random_values(random, false),
        };
        if let Some(&load) = model.correct(at, &values).get("load") {
            expected.extend((load > LOAD_LIMIT && !is_firing).then_some((at, load)));
            is_firing = load > LOAD_LIMIT;
        }
        let reading = History::from([(at, values)]);
        app.post(METRICS, body(&reading)).await.is(200);
        model.stored.extend(reading);
        if index == 0 {
            let rule = json!({"field": "load", "above": LOAD_LIMIT});
            app.put(&format!("{DOMAIN}/rules/high"), rule).await.is(201);
        }
        app.run_worker().await;
    }
    let point = |alert: &Value| (second(&alert["since"]), alert["value"].as_f64().unwrap());
    let mut found = Vec::from_iter(app.all(ALERTS).await.iter().map(point));
    found.sort_by_key(|(at, _)| *at);
    assert_close(&found, &expected, "alerts");
    found.len()
}

#[tokio::test]
async fn every_way_to_read_gives_the_same_corrected_values() {
    let mut alert_count = 0;
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let mut model = Model::new(&mut random, seed % 2 == 1);
        let app = App::new().await;
        let domain = json!({"domain": "acme", "time_index": true});
        app.post("/v1/domains", domain).await.is(201);
        app.post(METRICS, body(&model.stored)).await.is(200);
        app.patch(THING, model.settings()).await.is(200);
        let shell = Shell::new(app).await;
        check_queries(&shell, &model).await;

        shell.run_worker().await;
        shell.run_worker().await;
        assert!(
            shell.digests("").await.len() >= 3,
            "blocks and a checkpoint"
        );
        check_queries(&shell, &model).await;

        alert_count += check_rule(&shell, &mut model, &mut random).await;
        for field in FIELDS {
            check_latest(&shell, field, &model.series(field)).await;
        }
    }
    assert!(alert_count >= 4, "{alert_count}");
}

#[tokio::test]
async fn a_backup_and_an_import_work_on_the_stored_values() {
    let model = Model::new(&mut Rng::with_seed(9), true);
    let shell = Shell::new(App::with_domain().await).await;
    shell.post(METRICS, body(&model.stored)).await.is(200);
    shell.patch(THING, model.settings()).await.is(200);

    shell.file("again.json", body(&model.stored).to_string().as_bytes());
    shell
        .ok("import again.json --domain acme --thing t1", &[])
        .await;
    shell.ok("backup b --domain acme", &[]).await;
    shell.ok("restore b --domain copy", &[]).await;
    for query in ["", "?raw=true"] {
        let original = shell.all(&format!("{METRICS}{query}")).await;
        let copy = shell
            .all(&format!("/v1/domains/copy/things/t1/metrics{query}"))
            .await;
        assert_eq!(copy, original, "{query}");
    }
}
