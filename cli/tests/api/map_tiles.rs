//! The operator's setting for map tiles, and what it changes in the console's page.
//! `checks.console_widgets` tests the map in a browser.

use axum::Extension;
use thingstead_console::MapTiles;

use crate::support::*;

async fn page_with(setting: &str, attribution: &str) -> Reply {
    let tiles = MapTiles::parse(setting, attribution).unwrap();
    let (router, _) = thingstead_console::routes().split_for_parts();
    Client::new(router.layer(Extension(tiles)))
        .get("/")
        .await
        .is(200)
}

#[tokio::test]
async fn tiles_add_only_their_origin_to_the_image_sources_of_the_page() {
    let plain = page_with("", "Unused").await;
    let strict = plain.header("content-security-policy");
    assert!(!strict.contains("http") && !plain.text().contains("map-"));

    let url = "https://Tiles.example.com:8443/v1/{z}/{x}/{y}.png?key=a&style=b";
    let page = page_with(url, r#""><script>VERSION & Co"#).await;
    assert_eq!(
        page.header("content-security-policy"),
        strict.replace(
            "img-src 'self'",
            "img-src 'self' https://tiles.example.com:8443"
        )
    );
    assert_eq!(page.header("referrer-policy"), "no-referrer");
    let text = page.text();
    assert!(text.contains(r#"/v1/{z}/{x}/{y}.png?key=a&amp;style=b" />"#));
    assert!(text.contains(r#"content="&quot;>&lt;script>VERSION &amp; Co" />"#));
    assert!(!text.contains("OpenStreetMap"));
}

#[tokio::test]
async fn openstreetmap_is_always_credited() {
    for setting in [
        "openstreetmap",
        "https://tile.openstreetmap.org/{z}/{x}/{y}.png",
    ] {
        let page = page_with(setting, "Acme").await;
        let policy = page.header("content-security-policy");
        assert!(policy.contains("img-src 'self' https://tile.openstreetmap.org"));
        for part in [
            "© OpenStreetMap contributors",
            "openstreetmap.org/copyright",
            "Acme",
        ] {
            assert!(page.text().contains(part), "{setting} lacks {part}");
        }
    }
}

#[test]
fn a_bad_setting_is_refused_with_its_cause() {
    for (setting, cause) in [
        ("osm", "write `openstreetmap`"),
        ("ftp://example.com/{z}/{x}/{y}", "write `openstreetmap`"),
        ("https:///{z}/{x}/{y}", "one host"),
        ("https://{s}.example.com/{z}/{x}/{y}", "one host"),
        ("https://*.example.com/{z}/{x}/{y}", "one host"),
        ("https://pat:secret@example.com/{z}/{x}/{y}", "one host"),
        ("https://example.com;script-src/{z}/{x}/{y}", "one host"),
        ("https://example.com:99999/{z}/{x}/{y}", "one host"),
        ("https://example.com", "lacks {z}"),
        ("https://example.com/{z}/{x}.png", "lacks {y}"),
        (
            "https://example.com/{z}/{x}/{y}{r}.png",
            "only placeholders",
        ),
        (
            "https://example.com/{z}/{x}/{y} .png",
            "percent-encode the URL's ' '",
        ),
    ] {
        let error = MapTiles::parse(setting, "").unwrap_err();
        assert!(error.contains(cause), "{setting}: {error}");
    }
}
