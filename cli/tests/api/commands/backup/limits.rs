//! Any data that the API accepted can be restored, even under the longest domain name.

use fastrand::Rng;

use super::{Shell, two_installations};
use crate::support::*;

const THINGS: &str = "/v1/domains/acme/things";
const ROW_BYTES: usize = 390 * 1024;

/// The items of every page, as the server wrote them, so that every digit counts.
async fn pages(shell: &Shell, path: &str) -> Vec<String> {
    #[derive(serde::Deserialize)]
    struct Page {
        items: Vec<Box<serde_json::value::RawValue>>,
        next: Option<String>,
    }
    let mut items = Vec::new();
    let mut cursor = String::new();
    loop {
        let reply = shell
            .get(&format!("{path}?limit=1000{cursor}"))
            .await
            .is(200);
        let page: Page = serde_json::from_slice(&reply.bytes).unwrap();
        items.extend(page.items.iter().map(|item| item.get().to_owned()));
        let Some(next) = page.next else { return items };
        cursor = format!("&cursor={next}");
    }
}

/// Restores `acme` on `new`. Asserts that all things are equal, and so are the states and readings
/// of `things`.
async fn assert_moves_whole(old: &Shell, new: &Shell, things: &[&str]) {
    let longest = "d".repeat(128);
    old.back_up_to(new, "b").await;
    new.ok(&format!("restore b --domain {longest}"), &[]).await;
    let contents = async |shell: &Shell, domain: &str| {
        let base = format!("/v1/domains/{domain}/things");
        let listed = pages(shell, &base).await;
        let mut contents = Vec::from_iter(listed.iter().map(|thing| thing.replacen(domain, "", 1)));
        for thing in things {
            contents.extend(pages(shell, &format!("{base}/{thing}/metrics")).await);
            let state = shell.get(&format!("{base}/{thing}/state")).await.is(200);
            contents.push(format!("{} {}", state["desired"], state["reported"]));
        }
        contents
    };
    let saved = contents(old, "acme").await;
    let restored = contents(new, &longest).await;
    assert_eq!(saved.len(), restored.len());
    for (saved, restored) in saved.iter().zip(&restored) {
        assert!(saved == restored, "{saved:.300}\nbecame\n{restored:.300}");
    }
}

/// Finds by binary search the largest size below `refused` that the API accepts, and leaves that
/// body stored.
async fn fill_to_limit(
    shell: &Shell,
    method: &str,
    path: &str,
    mut refused: usize,
    body: impl Fn(usize) -> String,
) {
    let mut accepted = 0;
    let too_large = refused;
    while accepted + 1 < refused {
        let size = accepted.midpoint(refused);
        match shell.send(method, path, body(size)).await.status {
            200 => accepted = size,
            413 | 422 => refused = size,
            other => panic!("{method} {path} answered {other}"),
        }
    }
    assert!(
        accepted > 0 && refused < too_large,
        "{method} {path} has no limit below {too_large}"
    );
}

fn nested(levels: usize, innermost: Value) -> Value {
    (0..levels).fold(innermost, |inner, _| json!({"n": inner}))
}

#[tokio::test]
async fn many_large_items_are_restored_together() {
    let (old, new) = two_installations().await;
    let thing = |index: usize| json!({"thing": format!("t{index}"), "attributes": {"l": vec![json!({}); 40]}});
    for half in [0..500, 500..1_000] {
        old.post(THINGS, Value::from_iter(half.map(thing)))
            .await
            .is(201);
    }
    for start in ["2025-11-01T00:00:00Z", "2025-11-02T00:00:00Z"] {
        let body = readings(start, 1, 500, |_| json!({"l": vec![json!({}); 200]}));
        old.post(&format!("{METRICS}?mode=replace"), body)
            .await
            .is(200);
    }
    assert_moves_whole(&old, &new, &["t1"]).await;
}

#[tokio::test]
async fn merged_rows_at_the_dynamodb_size_limit_are_restored() {
    let (old, new) = two_installations().await;
    for field in ["a", "b"] {
        old.post(
            METRICS,
            json!({"timestamp": "2025-11-01", field: "x".repeat(200_000)}),
        )
        .await
        .is(200);
    }
    let control = "\u{1}".repeat(300_000);
    old.post(
        "/write?db=acme&precision=s",
        format!("t1 text=\"{control}\" 1762041600"),
    )
    .await
    .is(204);
    old.post(
        METRICS,
        json!({"timestamp": "2025-11-03", "a": "x".repeat(ROW_BYTES - 1)}),
    )
    .await
    .is(200);
    let second = |size| json!({"timestamp": "2025-11-03", "b": "y".repeat(size)}).to_string();
    fill_to_limit(&old, "POST", METRICS, 20_000, second).await;
    assert_eq!(old.items("metrics").await.len(), 3);
    assert_moves_whole(&old, &new, &["t1"]).await;
}

#[tokio::test]
async fn a_row_whose_json_is_longer_than_a_page_is_restored() {
    let (old, new) = two_installations().await;
    let list = vec!["1.00000000000000001e-128"; 15_000].join(",");
    for field in ["a", "b"] {
        old.post(
            METRICS,
            format!(r#"{{"timestamp":"2025-11-01","{field}":[{list}]}}"#),
        )
        .await
        .is(200);
    }
    assert!(old.get(METRICS).await.bytes.len() > 4 << 20);
    assert_moves_whole(&old, &new, &["t1"]).await;
}

#[tokio::test]
async fn rows_and_things_that_only_another_tool_can_write_are_restored() {
    let (old, new) = two_installations().await;
    let labels = Value::from_iter((0..100).map(|index| (format!("l{index}"), "x".repeat(500))));
    old.put_item(
        "things",
        json!({"domain": "acme", "thing": "t1", "labels": labels}),
    )
    .await;
    old.put_row(
        "2025-11-01T00:00:00Z",
        json!({"n".repeat(600): 1, "deep": [nested(25, json!(1))]}),
    )
    .await;
    old.put_row("2025-11-02T00:00:00Z", json!({})).await;
    old.put_row("1980-01-01T00:00:00Z", json!({"v": 1})).await;
    old.put_row("2225-01-01T00:00:00Z", json!({"v": 1})).await;
    assert_moves_whole(&old, &new, &["t1"]).await;
}

/// Characters that take one to six bytes as JSON.
fn character(rng: &mut Rng) -> String {
    rng.choice(['x', '\u{1}', '"', '\\', '\n', 'é', '\u{2028}', '🌡'])
        .unwrap()
        .to_string()
}

/// The text of a number at a limit of size or precision. Some print longer than they are written.
fn number(rng: &mut Rng) -> &'static str {
    let numbers = [
        "1e-130",
        "-9.9999999999999999999999999999999999999e125",
        "12345678901234567890123456789012345678",
        "0.12345678901234567890123456789012345678",
        "1.00000000000000001e-100",
        "18446744073709551615",
        "0.30000000000000004",
        "1e30",
    ];
    rng.choice(numbers).unwrap()
}

/// Stores one reading that is at a limit, at the epoch second `at`.
async fn add_reading(shell: &Shell, rng: &mut Rng, kind: usize, at: i64) {
    let path = format!("{METRICS}?time_field=timestamp");
    let reading =
        |fields: &str| format!(r#"{{"timestamp":{at}.{:09},{fields}}}"#, at % 1_000_000_000);
    let post = async |fields: String| shell.post(&path, reading(&fields)).await.is(200);
    let character = character(rng);
    match kind {
        // A row of the largest size, or the longest text that a request holds.
        0 => {
            let escaped = json!(character).to_string().len() - 2;
            let count = ((ROW_BYTES - 1) / character.len()).min(((1 << 20) - 100) / escaped);
            post(format!(r#""a":{}"#, json!(character.repeat(count)))).await;
        }
        // More fields than one request takes, by merging.
        1 => {
            for part in 0..17 {
                let fields = Vec::from_iter(
                    (0..256).map(|field| format!(r#""{part}-{field}":{}"#, number(rng))),
                );
                post(fields.join(",")).await;
            }
        }
        // Lists whose estimated size is far larger than their stored size.
        2 => {
            for field in ["a", "b", "c"] {
                post(format!(
                    r#""{field}":[{}]"#,
                    vec!["0.5"; rng.usize(15_000..20_000)].join(",")
                ))
                .await;
            }
        }
        3 => drop(
            post(format!(
                "{}:{}",
                json!(character.repeat(512 / character.len())),
                number(rng)
            ))
            .await,
        ),
        4 => drop(
            post(format!(
                r#""deep":{}{}{}"#,
                "[".repeat(15),
                number(rng),
                "]".repeat(15)
            ))
            .await,
        ),
        // Names and values that could be mistaken for a time, a thing or a number in a new reading.
        _ => drop(
            post(
                r#""Timestamp":"x","time":1e9,"device":"d","text":"30.0","a.b":[null,{}],"a":"""#
                    .into(),
            )
            .await,
        ),
    }
}

#[tokio::test]
async fn values_at_each_limit_are_restored() {
    for seed in 0..3 {
        let rng = &mut Rng::with_seed(seed);
        let (old, new) = two_installations().await;
        for kind in 0..6 {
            let at = 1_700_000_000 + 1_000_000 * kind as i64 + rng.i64(0..1_000_000);
            add_reading(&old, rng, kind, at).await;
        }

        let filler = character(rng);
        // DynamoDB gives these back as integers, which print longer.
        let growing = vec![1e18; rng.usize(0..200)];
        let labels =
            Value::from_iter((0..64).map(|index| (format!("{index:x>128}"), "v".to_owned())));
        let thing = |size| {
            let attributes = json!({"deep": nested(14, json!(1)), "growing": growing, "text": filler.repeat(size)});
            json!({"name": filler.repeat(256), "labels": labels, "attributes": attributes})
                .to_string()
        };
        fill_to_limit(&old, "PATCH", THING, 40_000, thing).await;
        let state = |size| {
            json!({"desired": nested(15, json!(1)), "reported": {"text": filler.repeat(size)}})
                .to_string()
        };
        fill_to_limit(&old, "PATCH", &format!("{THING}/state"), 40_000, state).await;
        old.member("acme", "ada", "viewer").await;
        let user = |size| {
            json!({"preferences": {"growing": growing, "text": filler.repeat(size)}}).to_string()
        };
        fill_to_limit(&old, "PATCH", "/v1/users/ada", 40_000, user).await;

        let field = filler.repeat(512 / filler.len());
        old.put(
            "/v1/domains/acme/rules/r",
            json!({"field": field, "above": 0}),
        )
        .await
        .is(201);
        old.post(METRICS, json!({field: 1})).await.is(200);
        old.run_worker().await;

        new.advance(600);
        assert_moves_whole(&old, &new, &["t1"]).await;
        assert!(
            new.get("/v1/users/ada").await.json == old.get("/v1/users/ada").await.json,
            "seed {seed}"
        );
        let alerts = new
            .all(&format!("/v1/domains/{}/alerts", "d".repeat(128)))
            .await;
        assert_eq!(column(&alerts, "state"), json!(["firing"]), "seed {seed}");
    }
}
