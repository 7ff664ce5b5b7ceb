//! Formats a notice for each kind of HTTP receiver. User-supplied text is escaped, so that it
//! cannot act as markup or mention anyone.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;

use super::message::Message;
use crate::notice::{Notice, NoticeKind};

/// Slack splits a longer text into several messages.
const SLACK_MAX_CHARS: usize = 4_000;
/// ntfy turns a body of 4,096 bytes or more into an attachment.
const NTFY_MAX_BYTES: usize = 4_000;
const DISCORD_MAX_CHARS: usize = 2_000;
const DISCORD_SUPPRESS_EMBEDS: u8 = 4;
const NTFY_DEFAULT_PRIORITY: &str = "3";
const NTFY_HIGH_PRIORITY: &str = "4";

/// The headers and body of a POST.
pub(super) struct Payload {
    pub headers: Vec<(&'static str, String)>,
    /// The headers that an admin has added to a webhook.
    pub custom_headers: BTreeMap<String, String>,
    pub body: String,
}

fn json_payload(body: &Value) -> Payload {
    Payload {
        headers: vec![("content-type", "application/json".into())],
        custom_headers: BTreeMap::new(),
        body: body.to_string(),
    }
}

/// The `webhook-signature` header, as the Standard Webhooks specification defines it. `timestamp`
/// is in Unix seconds.
pub fn signature(key: &[u8], id: &str, timestamp: i64, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    let signed = format!("{id}.{timestamp}.{body}");
    let digest = mac.chain_update(signed).finalize().into_bytes();
    format!("v1,{}", STANDARD.encode(digest))
}

pub(super) fn webhook(notice: &Notice, link: Option<&str>, key: &[u8], now: Timestamp) -> Payload {
    let kind = match notice.kind {
        NoticeKind::Fired | NoticeKind::Reminder => "alert.fired",
        NoticeKind::Resolved => "alert.resolved",
        NoticeKind::Late => "alert.late",
        NoticeKind::Test => "channel.test",
    };
    let data = serde_json::from_str::<Value>(&notice.data).ok();
    let message = format!("{}\n{}", notice.title, notice.text);
    let mut body = json!({"type": kind, "timestamp": notice.at, "data": data, "message": message});
    if let Some(link) = link {
        body["url"] = json!(link);
    }
    let mut payload = json_payload(&body);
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

fn escape_slack_markup(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

pub(super) fn slack(message: &Message<'_>) -> Payload {
    let heading = format!("{}\n", escape_slack_markup(&message.title()));
    let link = message.link_line(|link| format!("<{}>", escape_slack_markup(link)));
    let room = SLACK_MAX_CHARS.saturating_sub(heading.len() + link.len());
    let text = format!("{heading}{}{link}", message.text(room, escape_slack_markup));
    json_payload(&json!({
        "text": text,
        "mrkdwn": false,
        "parse": "none",
        "unfurl_links": false,
        "unfurl_media": false,
    }))
}

fn escape_discord_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\*_~`|<>[]@#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

pub(super) fn discord(message: &Message<'_>) -> Payload {
    let heading = format!("**{}**\n", escape_discord_markdown(&message.title()));
    let link = message.link_line(|link| format!("<{link}>"));
    let room = DISCORD_MAX_CHARS.saturating_sub(heading.len() + link.len());
    let text = format!("{heading}{}", message.text(room, escape_discord_markdown));
    let kept = text.chars().take(DISCORD_MAX_CHARS - link.len());
    let content = String::from_iter(kept.chain(link.chars()));
    json_payload(&json!({
        "content": content,
        "allowed_mentions": {"parse": []},
        "flags": DISCORD_SUPPRESS_EMBEDS,
    }))
}

pub(super) fn ntfy(message: &Message<'_>) -> Payload {
    // A header must be ASCII, so other titles are encoded as in RFC 2047. So is a title that ntfy
    // would mistake for an encoded one.
    let mut title = message.title();
    if !title.is_ascii() || title.contains("=?") {
        title = format!("=?UTF-8?B?{}?=", STANDARD.encode(&title));
    }
    let priority = if message.is_urgent() {
        NTFY_HIGH_PRIORITY
    } else {
        NTFY_DEFAULT_PRIORITY
    };
    let mut headers = vec![
        ("content-type", "text/plain; charset=utf-8".into()),
        ("title", title),
        ("priority", priority.into()),
    ];
    headers.extend(message.link.clone().map(|link| ("click", link)));
    Payload {
        headers,
        custom_headers: BTreeMap::new(),
        body: message.text(NTFY_MAX_BYTES, str::to_owned),
    }
}
