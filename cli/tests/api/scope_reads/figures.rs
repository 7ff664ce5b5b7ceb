//! Within a tenancy, figures equal those of a caller who has no scope.

use jiff::Timestamp;

use super::{build_digests, influx_path, scoped_member};
use crate::support::*;

const START: i64 = 1_761_955_200;
const DAY: i64 = 86_400;
const FUNCTIONS: &str =
    "increase,integral,time_mean,coverage,max_gap,time_above,mean,count,first,last";
const SETTINGS: [&str; 5] = [
    "",
    "&every=1d",
    "&every=6h&hold=2h&limit=7",
    "&every=1d&interpolation=step&counter=meter&fill=null",
    "&every=1d&during=mon-fri,08:00-15:00",
];

/// Twelve days of a counter with glitches and resets, and of a level, at uneven intervals.
fn random_readings(random: &mut fastrand::Rng) -> Value {
    let mut rows = Vec::new();
    let mut time = START;
    let mut total = 5_000;
    while time < START + 12 * DAY {
        total = if random.u8(..25) == 0 {
            0
        } else {
            total + random.i64(0..40)
        };
        let shown = if random.u8(..20) == 0 { 0 } else { total };
        rows.push(json!({"timestamp": time, "total": shown, "level": random.i64(0..100)}));
        time += random.i64(600..7_200);
    }
    Value::Array(rows)
}

#[tokio::test]
async fn figures_equal_an_unscoped_callers_for_the_same_times() {
    let mut random = fastrand::Rng::with_seed(17);
    let app = App::with_domain().await;
    app.post(METRICS, random_readings(&mut random))
        .await
        .is(200);
    let calibration = json!({"field": "total", "from": "2025-11-01T12:00:00Z", "scale": 2});
    app.patch(THING, json!({"corrections": [calibration]}))
        .await
        .is(200);

    for round in 0..6 {
        if round == 3 {
            assert!(build_digests(&app).await > 5);
        }
        let from = Timestamp::from_second(START + random.i64(DAY..5 * DAY)).unwrap();
        let to = Timestamp::from_second(START + random.i64(7 * DAY..11 * DAY)).unwrap();
        let scope = json!({"things": ["t1"], "from": from, "to": to});
        let tenant = scoped_member(&app, &format!("tenant{round}"), "viewer", scope).await;
        for settings in SETTINGS {
            let query = format!("{METRICS}/aggregate?fn={FUNCTIONS}&threshold=50{settings}");
            let expected = app.all(&format!("{query}&from={from}&to={to}")).await;
            assert!(
                expected
                    .iter()
                    .any(|bucket| bucket["total.increase"].as_f64() > Some(0.0))
            );
            for range in ["", "&from=2025-10-01&to=now"] {
                let figures = tenant.all(&format!("{query}{range}")).await;
                assert_eq!(figures, expected, "{settings}{range}, from {from} to {to}");
            }
        }

        let statement = |condition: &str| {
            influx_path(&format!(
                "SELECT increase(total), time_mean(level), integral(level), mean(level) \
                 FROM metrics {condition} GROUP BY time(1d)"
            ))
        };
        let within = format!("WHERE time >= '{from}' AND time < '{to}'");
        let expected = app.get(&statement(&within)).await.is(200);
        let expected = &expected["results"][0]["series"];
        assert!(expected[0]["values"][0][1].is_number(), "{expected}");
        for condition in [within.as_str(), ""] {
            let reply = tenant.get(&statement(condition)).await.is(200);
            assert_eq!(&reply["results"][0]["series"], expected, "{condition}");
        }
    }
}

#[tokio::test]
async fn a_warning_names_no_value_from_outside_the_tenancy() {
    let app = App::with_domain().await;
    let totals = |day| json!({"total": 9_000 + day});
    app.post(METRICS, readings("2025-11-01T00:00:00Z", DAY, 9, totals))
        .await
        .is(200);
    let misfit = json!({"field": "total", "at": "2025-11-05T12:00:00Z", "old": 100, "new": 9_004});
    app.patch(THING, json!({"corrections": [misfit]}))
        .await
        .is(200);
    let from = "2025-11-05T06:00:00Z";
    let scope = json!({"things": ["t1"], "from": from});
    let tenant = scoped_member(&app, "tenant", "viewer", scope).await;

    let path = format!("{METRICS}/aggregate?fn=increase&from={from}");
    let unscoped = app.get(&path).await.warns("does not fit the value 9004");
    let scoped = tenant.get(&path).await.is(200);
    assert_eq!(scoped.items(), unscoped.items());
    assert!(!scoped.text().contains("9004"), "{}", scoped.text());
}
