//! The headers that an admin adds to a webhook.

use super::Site;
use crate::support::*;

const OPS: &str = "/v1/domains/acme/channels/ops";

#[tokio::test]
async fn headers_are_sent_and_the_audit_log_has_no_values() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    let headers = json!({"Authorization": "Bearer hush-hush", "User-Agent": "grocer"});
    let channel = json!({"kind": "webhook", "url": site.receiver.url, "headers": headers});
    site.put(OPS, channel).await.is(200);
    let saved = site.get(OPS).await.has(json!({"headers": headers}));
    site.put(OPS, saved.json).await.is(200);
    site.report(9, 0).await;
    let sent = &site.receiver.received()[0].headers;
    assert_eq!(sent["authorization"], "Bearer hush-hush");
    assert_eq!(Vec::from_iter(sent.get_all("user-agent")), ["grocer"]);
    assert!(sent.contains_key("webhook-signature"));
    let audit = site.get("/v1/domains/acme/audit").await;
    assert!(audit.text().contains("Authorization") && !audit.text().contains("hush"));
}

#[tokio::test]
async fn a_header_that_would_break_the_request_or_expose_a_credential_is_refused() {
    let site = Site::new(json!({"field": "temp", "above": 8})).await;
    let url = site.receiver.url.as_str();
    let too_many = Value::from_iter((0..11).map(|number| (format!("x-{number}"), "a")));
    for (headers, cause) in [
        (json!({"Webhook-Signature": "a"}), "reserved"),
        (json!({"content-length": "1"}), "reserved"),
        (json!({"Transfer-Encoding": "chunked"}), "reserved"),
        (json!({"HOST": "a"}), "reserved"),
        (json!({"a b": "c"}), "letters, digits"),
        (json!({"": "c"}), "cannot be empty"),
        (json!({"X-A": "a", "x-a": "b"}), "twice"),
        (json!({"X-A": "a\r\nX-B: b"}), "one line"),
        (json!({"X-A": " "}), "not empty"),
        (json!({"X-A": "a".repeat(4_096)}), "4096 bytes"),
        (too_many, "at most 10"),
    ] {
        site.put(
            OPS,
            json!({"kind": "webhook", "url": url, "headers": headers}),
        )
        .await
        .refuses(422, cause);
    }
    for (kind, url, cause) in [
        ("slack", url.to_owned(), "only for `webhook`"),
        ("webhook", url.replace("//", "//ada:word@"), "either"),
        ("webhook", "http://example.invalid/".to_owned(), "https"),
    ] {
        let channel = json!({"kind": kind, "url": url, "headers": {"authorization": "a"}});
        site.put(OPS, channel).await.refuses(422, cause);
    }
}
