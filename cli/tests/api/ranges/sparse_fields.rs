//! If each reading has a different field, a table of the readings grows with the square of their
//! number.

use crate::support::*;

#[tokio::test]
async fn a_table_of_rows_by_all_fields_ends_at_the_size_of_a_reply() {
    let app = App::with_domain().await;
    let body = readings(
        "2025-11-20T10:00:00Z",
        1,
        2_500,
        |index| json!({format!("f{index}"): 1}),
    );
    app.post(&format!("{METRICS}?mode=replace"), body)
        .await
        .is(200);

    app.get(&format!("{METRICS}?format=csv"))
        .await
        .refuses(422, "do not fit one reply");
    for query in [
        "?format=csv&limit=10000",
        "/aggregate?every=1s&format=csv&limit=10000",
    ] {
        let page = app.get(&format!("{METRICS}{query}")).await.is(200);
        assert!(
            page.bytes.len() <= 4 << 20 && page.headers.contains_key("link"),
            "{query}"
        );
    }
    let reply = app.get("/query?db=acme&q=SELECT+*+FROM+metrics").await;
    assert!(
        reply.text().contains("too many values"),
        "{:.300}",
        reply.text()
    );
}
