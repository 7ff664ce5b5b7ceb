//! The order and the cost of paginating through many things' readings.

use super::page_through;
use crate::support::*;

const DOMAIN_METRICS: &str = "/v1/domains/acme/metrics";

/// Adds things with five readings each. Only the third reading has the field `rare`. Returns the
/// readings, ordered by thing.
async fn add_things(app: &App, numbers: std::ops::Range<usize>) -> Vec<Value> {
    let mut items = Vec::new();
    for number in numbers {
        for minute in 0..5 {
            let timestamp = format!("2025-11-20T11:0{minute}:00Z");
            let field = if minute == 2 { "rare" } else { "v" };
            items.push(
                json!({"timestamp": timestamp, "thing": format!("t{number:04}"), field: number}),
            );
        }
    }
    app.post(&format!("{DOMAIN_METRICS}?mode=replace"), json!(items))
        .await
        .is(200);
    items
}

#[tokio::test]
async fn by_thing_is_in_order_however_it_is_paged_or_selected() {
    let app = App::with_domain().await;
    let others = json!([{"thing": "empty"}, {"thing": "t0003", "labels": {"kind": "pump"}}]);
    app.post("/v1/domains/acme/things", others).await.is(201);
    let items = add_things(&app, 0..12).await;
    let newest_first = Vec::from_iter(
        items
            .chunks(5)
            .flat_map(|thing| thing.iter().rev())
            .cloned(),
    );
    let rare = Vec::from_iter(items.iter().skip(2).step_by(5).cloned());
    for limit in [1, 4, 5, 1_000] {
        let all = async |query: &str| {
            app.all(&format!("{DOMAIN_METRICS}?by=thing&limit={limit}&{query}"))
                .await
        };
        assert_eq!(all("order=asc").await, items, "{limit}");
        assert_eq!(all("order=desc").await, newest_first, "{limit}");
        assert_eq!(all("fields=rare").await, rare, "{limit}");
        assert_eq!(
            all("from=2025-11-20T11:02&to=2025-11-20T11:03").await,
            rare,
            "{limit}"
        );
        assert_eq!(all("things=t0002,t0001").await, items[5..15], "{limit}");
        assert_eq!(all("label=kind:pump").await, items[15..20], "{limit}");
    }
    assert_eq!(
        app.get(&format!("{DOMAIN_METRICS}?by=thing&format=csv"))
            .await
            .is(200)
            .text()
            .lines()
            .count(),
        61
    );
    app.get(&format!("{DOMAIN_METRICS}?by=thing&things=t0001,typo"))
        .await
        .is(200)
        .warns("`typo`");
    app.get(&format!("{DOMAIN_METRICS}?by=thing&via=time_index"))
        .await
        .refuses(422, "leave out `by` or `via`");

    let first = app
        .get(&format!("{DOMAIN_METRICS}?by=thing&limit=2"))
        .await
        .is(200);
    app.delete("/v1/domains/acme/things/t0000").await.is(202);
    app.advance(5);
    let rest = app
        .all(&format!(
            "{DOMAIN_METRICS}?by=thing&cursor={}",
            first["next"].as_str().unwrap()
        ))
        .await;
    assert_eq!(
        rest,
        items[5..],
        "the thing that the cursor is in was deleted"
    );
}

#[tokio::test]
async fn by_thing_goes_on_when_every_page_runs_out_of_time() {
    let app = App::with_domain().await;
    let items = add_things(&app, 0..6).await;
    let advance = app.clock_advancer();
    let is_first = std::sync::Arc::new(std::sync::Mutex::new(true));
    let in_hook = is_first.clone();
    app.proxy.hook(move |call| {
        if call.is("Query", "metrics") && std::mem::take(&mut *in_hook.lock().unwrap()) {
            advance(18);
        }
        call.forward()
    });
    let mut path = format!("{DOMAIN_METRICS}?by=thing");
    for thing in items.chunks(5) {
        *is_first.lock().unwrap() = true;
        let page = app.get(&path).await.is(200);
        assert_eq!(page.items(), thing);
        path = format!(
            "{DOMAIN_METRICS}?by=thing&cursor={}",
            page["next"].as_str().unwrap_or_default()
        );
    }
}

#[tokio::test]
async fn four_times_the_things_cost_four_times_as_much() {
    let app = App::with_domain().await;
    let mut costs = Vec::new();
    for numbers in [0..150, 150..600] {
        let count = numbers.end;
        add_things(&app, numbers).await;
        for query in ["by=thing&limit=250", "order=asc"] {
            let (items, units) =
                page_through(&app, &format!("{DOMAIN_METRICS}?from=-1h&{query}")).await;
            assert_eq!(items.len(), 5 * count);
            costs.push(units / count as f64);
        }
    }
    assert!(
        costs.iter().all(|units| *units < 2.0),
        "read units for each thing: {costs:?}"
    );
}
