//! The limits on a link's requests and read units, and on the number of links.

use shared::models::Token;
use store::{schema::Table, text};

use super::{DASHBOARD, SHARES, house, share};
use crate::support::*;

#[tokio::test]
async fn each_link_may_make_300_requests_a_minute() {
    let app = house().await;
    let (_, busy) = share(&app, json!({})).await;
    let (_, other) = share(&app, json!({})).await;
    for _ in 0..300 {
        busy.get(DASHBOARD).await.is(200);
    }
    app.advance(20);
    let refusal = busy.get(DASHBOARD).await.refuses(429, "300 requests");
    assert_eq!(refusal.header("retry-after"), "40");
    other.get(DASHBOARD).await.is(200);
    app.advance(40);
    busy.get(DASHBOARD).await.is(200);
}

#[tokio::test]
async fn a_link_gets_a_tenth_of_a_members_read_units() {
    let app = house().await;
    app.patch("/v1/domains/acme", json!({"max_units_per_minute": 1_000}))
        .await
        .is(200);
    app.advance(5);
    let (_, visitor) = share(&app, json!({})).await;
    let widget = format!("{DASHBOARD}/widgets/now");
    let mut reply = visitor.get(&widget).await.is(200);
    while reply.status == 200 {
        reply = visitor.get(&widget).await;
    }
    let refusal = reply.refuses(429, "100 read units");
    app.get(&widget).await.is(200);
    app.advance(refusal.header("retry-after").parse().unwrap());
    visitor.get(DASHBOARD).await.is(200);
}

#[tokio::test]
async fn a_domain_has_at_most_1000_links() {
    let app = house().await;
    let (id, _) = share(&app, json!({})).await;
    let system = app.system();
    let link = system.store().get(&Token::key(&id)).await.unwrap().unwrap();
    let copies = (1..1_000).map(|number| {
        let mut copy = link.clone();
        copy.insert("id".into(), text(number));
        copy
    });
    for batch in Vec::from_iter(copies).chunks(25) {
        let stored = system.store().put_batch(Table::Tokens, batch.to_vec());
        stored.await.unwrap();
    }

    app.post(SHARES, "").await.refuses(409, "at most 1000");
    app.delete(&format!("{SHARES}/{id}")).await.is(204);
    app.post(SHARES, "").await.is(201);
}
