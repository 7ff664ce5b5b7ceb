//! The brand of a domain and of the installation.

pub mod logos;

use crate::support::*;

const DOMAIN: &str = "/v1/domains/acme";
const BRAND: &str = "/v1/domains/acme/brand";
const DEFAULT_BRAND: &str = "/v1/brand";

#[tokio::test]
async fn a_domain_shows_its_own_brand_and_takes_the_rest_from_the_installation() {
    let app = App::with_domain().await;
    let viewer = app.member("acme", "ada", "viewer").await;
    assert_eq!(viewer.get(BRAND).await.is(200).json, json!({}));

    let default = json!({"name": "Meters Ltd", "color": "#112233"});
    app.put(DEFAULT_BRAND, &default).await.is(200);
    assert_eq!(app.without_token().get(DEFAULT_BRAND).await.json, default);
    assert_eq!(viewer.get(BRAND).await.json, default);

    let own = app.patch(DOMAIN, json!({"brand": {"color": "#fa0"}})).await;
    assert_eq!(own["brand"], json!({"color": "#ffaa00"}));
    let merged = json!({"name": "Meters Ltd", "color": "#ffaa00"});
    assert_eq!(viewer.get(BRAND).await.json, merged);

    let cleared = app.patch(DOMAIN, json!({"brand": {"color": null}})).await;
    assert!(cleared.is(200).json.get("brand").is_none());
    app.put(DEFAULT_BRAND, json!({})).await.is(200);
    assert_eq!(viewer.get(BRAND).await.json, json!({}));
}

#[tokio::test]
async fn a_bad_name_or_colour_is_refused_by_name_wherever_a_brand_is_set() {
    let app = App::with_domain().await;
    for (property, value) in [
        ("name", " ".to_owned()),
        ("name", "Acme\r\nBcc: someone@example.com".to_owned()),
        ("name", "x".repeat(65)),
        ("color", "red".to_owned()),
        ("color", "#12345".to_owned()),
        ("color", "#12345;".to_owned()),
        ("colour", "#123456".to_owned()),
    ] {
        let brand = json!({property: value});
        let changed = app.patch(DOMAIN, json!({"brand": brand})).await;
        changed.refuses(422, property);
        let new_domain = json!({"domain": "new", "brand": brand});
        let created = app.post("/v1/domains", new_domain).await;
        created.refuses(422, property);
        app.put(DEFAULT_BRAND, brand).await.refuses(422, property);
    }
    assert_eq!(app.get(BRAND).await.json, json!({}));
}

#[tokio::test]
async fn an_invitation_shows_the_domains_brand() {
    let app = App::with_domain().await;
    let brand = json!({"brand": {"name": "Acme Homes"}});
    app.patch(DOMAIN, &brand).await.is(200);
    let invitation = app
        .post("/v1/domains/acme/invitations", json!({"role": "viewer"}))
        .await;
    let link = json!({"link": invitation["link"]});
    let guest = app.without_token();
    guest.post("/v1/invitations/preview", link).await.has(brand);
}

#[tokio::test]
async fn another_tools_brand_attribute_is_kept_and_has_no_effect() {
    let app = App::new().await;
    for theirs in [json!("Bosch"), json!({"name": "Bosch"})] {
        app.put_item("domains", json!({"domain": "acme", "brand": theirs}))
            .await;
        app.advance(5);
        let renamed = app.patch(DOMAIN, json!({"name": "Acme"})).await.is(200);
        renamed.has(json!({"brand": null, "extra": {"brand": theirs}}));
        assert_eq!(app.get(BRAND).await.json, json!({}));

        let ours = json!({"brand": {"name": "Acme Homes"}});
        app.patch(DOMAIN, &ours).await.refuses(422, "`extra.brand`");
        app.patch(DOMAIN, json!({"extra": {"brand": null}}))
            .await
            .is(200);
        app.patch(DOMAIN, &ours).await.is(200).has(ours);
    }
}
