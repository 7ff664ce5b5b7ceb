use crate::support::*;

async fn buckets(app: &App, query: &str) -> Vec<Value> {
    app.all(&format!("{METRICS}/aggregate?{query}")).await
}

#[tokio::test]
async fn totals_are_the_same_for_every_bucket_size() {
    let app = App::with_domain().await;
    let rain = [("10:10", 0.0), ("10:50", 0.25), ("11:10", 2.0), ("11:50", 0.75)];
    let rain = rain.map(|(time, rain)| json!({"timestamp": format!("2025-11-19T{time}Z"), "rain": rain}));
    app.post(METRICS, json!(rain)).await.is(200);
    for every in ["", "every=1s", "every=7m", "every=30m", "every=1h", "every=1d", "every=1w", "every=1mo", "every=1y"]
    {
        let items = buckets(&app, &format!("fn=count,sum&limit=3&{every}")).await;
        let total = |name| items.iter().map(|item| item[name].as_f64().unwrap()).sum::<f64>();
        assert_eq!((total("rain.count"), total("rain.sum")), (4.0, 3.0), "{every}");
    }
}

#[tokio::test]
async fn a_day_has_25_hours_when_the_clocks_go_back() {
    let app = App::with_domain().await;
    app.post(METRICS, readings("2025-10-24T23:00:00Z", 3_600, 73, |_| json!({"v": 1}))).await.is(200);
    let expected = [
        json!({"timestamp": "2025-10-25T00:00:00+01:00", "v.count": 24}),
        json!({"timestamp": "2025-10-26T00:00:00+01:00", "v.count": 25}),
        json!({"timestamp": "2025-10-27T00:00:00+00:00", "v.count": 24}),
    ];
    assert_eq!(buckets(&app, "every=1d&fn=count&tz=Europe/Lisbon").await, expected);
    app.patch("/v1/domains/acme", json!({"timezone": "Europe/Lisbon"})).await.is(200);
    app.advance(5);
    assert_eq!(buckets(&app, "every=1d&fn=count").await, expected);
}

#[tokio::test]
async fn each_function_takes_what_it_can_of_each_type() {
    let app = App::with_domain().await;
    let values = [json!(4), json!("fault"), json!(-1.5), json!(true)];
    app.post(METRICS, readings("2025-11-19T00:00:00Z", 60, 4, |index| json!({"v": values[index as usize]})))
        .await
        .is(200);
    let expected = json!({
        "timestamp": "2025-11-19T00:00:00Z", "v.count": 4, "v.sum": 3.5, "v.mean": 3.5 / 3.0,
        "v.min": -1.5, "v.max": 4, "v.first": 4, "v.last": true,
    });
    assert_eq!(buckets(&app, "fn=count,sum,mean,min,max,first,last").await, [expected]);
    assert_eq!(
        buckets(&app, "from=2025-11-01").await,
        [json!({"timestamp": "2025-11-01T00:00:00Z", "v.mean": 3.5 / 3.0})]
    );
    assert!(buckets(&app, "from=2025-11-20").await.is_empty());
}
