//! A notice as each kind of receiver wants it, with users' text kept from meaning anything there.

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;

use crate::{Notice, NoticeKind};

const DISCORD_MAX_CHARS: usize = 2_000;
const DISCORD_SUPPRESS_EMBEDS: u8 = 4;

pub(super) struct Payload {
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

fn of_json(body: &Value) -> Payload {
    Payload {
        headers: vec![("content-type", "application/json".into())],
        body: body.to_string(),
    }
}

/// The `webhook-signature` of Standard Webhooks.
pub fn signature(key: &[u8], id: &str, second: i64, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    format!(
        "v1,{}",
        STANDARD.encode(
            mac.chain_update(format!("{id}.{second}.{body}"))
                .finalize()
                .into_bytes()
        )
    )
}

pub(super) fn webhook(notice: &Notice, key: &[u8], now: Timestamp) -> Payload {
    let kind = match notice.kind {
        NoticeKind::Fired | NoticeKind::Reminder => "alert.fired",
        NoticeKind::Resolved => "alert.resolved",
        NoticeKind::Late => "alert.late",
        NoticeKind::Test => "channel.test",
    };
    let data = serde_json::from_str::<Value>(&notice.data).ok();
    let message = format!("{}\n{}", notice.title, notice.text);
    let mut payload =
        of_json(&json!({"type": kind, "timestamp": notice.at, "data": data, "message": message}));
    payload.headers.extend([
        ("webhook-id", notice.id.clone()),
        ("webhook-timestamp", now.as_second().to_string()),
        (
            "webhook-signature",
            signature(key, &notice.id, now.as_second(), &payload.body),
        ),
    ]);
    payload
}

pub(super) fn slack(notice: &Notice) -> Payload {
    let text = format!("{}\n{}", notice.title, notice.text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    of_json(
        &json!({"text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false}),
    )
}

pub(super) fn discord(notice: &Notice) -> Payload {
    let escape = |text: &str| {
        String::from_iter(text.chars().flat_map(|c| {
            r"\*_~`|<>[]@#"
                .contains(c)
                .then_some('\\')
                .into_iter()
                .chain([c])
        }))
    };
    let content = format!("**{}**\n{}", escape(&notice.title), escape(&notice.text));
    let content = String::from_iter(content.chars().take(DISCORD_MAX_CHARS));
    of_json(
        &json!({"content": content, "allowed_mentions": {"parse": []}, "flags": DISCORD_SUPPRESS_EMBEDS}),
    )
}

pub(super) fn ntfy(notice: &Notice) -> Payload {
    // A header is ASCII, and ntfy decodes RFC 2047.
    let title = if notice.title.is_ascii() && !notice.title.contains("=?") {
        notice.title.clone()
    } else {
        format!("=?UTF-8?B?{}?=", STANDARD.encode(&notice.title))
    };
    let priority = if matches!(
        notice.kind,
        NoticeKind::Fired | NoticeKind::Reminder | NoticeKind::Late
    ) {
        "4"
    } else {
        "3"
    };
    let headers = vec![
        ("content-type", "text/plain; charset=utf-8".into()),
        ("title", title),
        ("priority", priority.into()),
    ];
    Payload {
        headers,
        body: notice.text.clone(),
    }
}
