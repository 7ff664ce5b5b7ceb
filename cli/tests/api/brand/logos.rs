//! Storing, serving and deleting logos.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{DEFAULT_BRAND, DOMAIN};
use crate::support::*;

/// The server looks only at how an image starts.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\xff\x00 pixels";
const JPEG: &[u8] = b"\xff\xd8\xff\xe0 pixels";
const WEBP: &[u8] = b"RIFF\x10\0\0\0WEBPVP8 pixels";

fn as_png_url(bytes: &[u8]) -> String {
    format!("data:image/png;base64,{}", STANDARD.encode(bytes))
}

/// Sets the logo of `acme`, and returns the logo's path.
async fn set_logo(app: &App, bytes: &[u8]) -> String {
    let patch = json!({"brand": {"logo": as_png_url(bytes)}});
    let domain = app.patch(DOMAIN, patch).await.is(200);
    domain["brand"]["logo"].as_str().unwrap().to_owned()
}

async fn count_logos(app: &App) -> usize {
    let records = app.items("records").await;
    let logos = records.iter().filter(|item| item.contains_key("image"));
    logos.count()
}

/// Also runs in the test of the template's grants.
pub async fn replace_and_remove_logos() -> App {
    let mut app = App::with_domain().await;
    app.operator.router = gateway::router(&app);
    let anonymous = app.without_token();
    for (bytes, media_type) in [
        (PNG, "image/png"),
        (JPEG, "image/jpeg"),
        (WEBP, "image/webp"),
    ] {
        let served = anonymous.get(&set_logo(&app, bytes).await).await.is(200);
        assert_eq!(served.bytes, bytes);
        assert_eq!(served.header("content-type"), media_type);
        assert_eq!(served.header("x-content-type-options"), "nosniff");
        assert!(served.header("content-security-policy").contains("sandbox"));
        assert!(served.header("cache-control").contains("immutable"));
        assert_eq!(count_logos(&app).await, 1);
    }
    let last = set_logo(&app, PNG).await;
    app.patch(DOMAIN, json!({"brand": null})).await.is(200);
    anonymous.get(&last).await.refuses(404, "no such logo");
    app
}

#[tokio::test]
async fn a_logo_is_served_as_what_it_is_until_it_is_replaced() {
    replace_and_remove_logos().await;
}

#[tokio::test]
async fn a_domain_can_be_sent_back_as_it_was_read_and_neither_it_nor_the_log_holds_the_image() {
    let app = App::with_domain().await;
    let mut largest = PNG.to_vec();
    largest.resize(128 * 1024, 7);
    let path = set_logo(&app, &largest).await;

    let mut domain = app.get(DOMAIN).await.json;
    domain["brand"]["name"] = json!("Acme Homes");
    assert_eq!(app.patch(DOMAIN, &domain).await.is(200).json, domain);
    assert_eq!(app.get(&path).await.bytes, largest);

    assert!(format!("{:?}", app.items("domains").await).len() < 3_000);
    let log = app
        .get("/v1/domains/acme/audit?action=domain.updated")
        .await;
    log.has(json!({"items": [{}, {"changes": {"brand": {"to": {"logo": path}}}}]}));
}

#[tokio::test]
async fn anything_but_a_small_raster_image_is_refused_and_the_logo_stays() {
    let app = App::with_domain().await;
    let path = set_logo(&app, PNG).await;
    let foreign = json!({"domain": "rival.example", "brand": {"logo": as_png_url(JPEG)}});
    let foreign = app.post("/v1/domains", foreign).await.is(201);
    let foreign_path = foreign["brand"]["logo"].as_str().unwrap();
    let svg = "<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>";
    let mut large = PNG.to_vec();
    large.resize(128 * 1024 + 1, 0);

    for (logo, status, cause) in [
        (format!("data:image/svg+xml,{svg}"), 422, "convert it"),
        (as_png_url(svg.as_bytes()), 422, "PNG, JPEG or WebP"),
        (as_png_url(b""), 422, "PNG, JPEG or WebP"),
        ("data:image/png;base64,?".to_owned(), 422, "base64"),
        ("https://example.com/logo.png".to_owned(), 422, "data:"),
        (foreign_path.to_owned(), 422, "present logo"),
        (as_png_url(&large), 413, "128 KiB"),
    ] {
        let patch = json!({"brand": {"logo": logo}});
        app.patch(DOMAIN, patch).await.refuses(status, cause);
    }
    assert_eq!(app.get(&path).await.bytes, PNG);
    assert_eq!(app.get(foreign_path).await.bytes, JPEG);
    for id in ["x", "acme.", ".0", "acme.%23"] {
        app.get(&format!("/v1/logos/{id}")).await.is(404);
    }
}

#[tokio::test]
async fn a_domains_logo_is_purged_with_it_and_the_installations_stays_until_it_is_removed() {
    let app = App::with_domain().await;
    let own = set_logo(&app, PNG).await;
    let default = json!({"logo": as_png_url(JPEG)});
    let default = app.put(DEFAULT_BRAND, default).await.is(200).json;
    app.put(DEFAULT_BRAND, &default).await.is(200);

    app.delete(DOMAIN).await.is(202);
    app.settle().await;
    app.get(&own).await.is(404);
    let served = app.get(default["logo"].as_str().unwrap()).await;
    assert_eq!(served.bytes, JPEG);

    app.put(DEFAULT_BRAND, json!({})).await.is(200);
    assert_eq!(count_logos(&app).await, 0);
}
