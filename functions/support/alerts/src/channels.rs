//! The routes for a domain's notification channels.

use alerting::{
    Channel, ChannelKind, ChannelStatus, OpenChannel, channels,
    notify::{self, Notifier},
};
use axum::{Extension, Json, http::StatusCode, response::Response};
use serde::Serialize;
use shared::access::{Access, Admin};
use store::Error;
use utoipa::ToSchema;
use web::{
    Auth, DomainPath, IfMatch, JsonBody, List, NamePath, PageParams, Pagination, Path, Problem,
    Result, put_status, reply_with_etag,
};

web::schema_with!(NewChannel = Channel + "secret": "For a webhook: sets its signing secret, `whsec_` and 24 to 64 bytes in base64.");

/// The result of a successful channel test.
#[derive(Serialize, ToSchema)]
#[schema(as = Tested)]
pub struct ChannelTestReply {
    delivered: bool,
}

/// List a domain's channels, by name. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/channels", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of channels", body = List<ChannelStatus>)))]
pub async fn list_channels(
    Auth(access): Auth<Access<Admin>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(channels::list(&access, &pagination.page_request()?).await?))
}

/// Create or replace a channel. For admins.
///
/// The reply for a new webhook contains its signing `secret`, which is not shown again.
#[utoipa::path(put, path = "/v1/domains/{domain}/channels/{name}", params(DomainPath, NamePath), request_body = NewChannel,
    responses((status = 200, description = "The replaced channel", body = ChannelStatus), (status = 201, description = "The new channel", body = ChannelStatus)))]
pub async fn put_channel(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<NamePath>,
    (if_match, notifier): (IfMatch, Option<Extension<Notifier>>),
    mut body: JsonBody,
) -> Result<Response> {
    body.set_path_property("name", &path.name)?;
    // Ignore the read-only properties, so that a client can edit a reply and send it back.
    body.object()?
        .retain(|name, _| !["last_error", "last_error_at", "warnings"].contains(&name.as_str()));
    let secret = body.take("secret")?;
    let channel = body.parse::<Channel>()?;
    let notifier = notifier.unwrap_or_default();
    if let Some(url) = &channel.url {
        let invalid_url = |detail| Error::invalid("url", detail);
        let url = notifier
            .address_policy
            .check_url(url)
            .map_err(invalid_url)?;
        notify::guard::check_credentials(&url).map_err(invalid_url)?;
        let mut names = channel.headers.keys();
        if names.any(|name| name.eq_ignore_ascii_case("authorization")) {
            notify::guard::check_authorization_header(&url)
                .map_err(|detail| Error::invalid("headers", detail))?;
        }
    }
    let (mut status, outcome) = channels::put(&access, channel, secret, |etag| {
        if_match.check_optional_tag(etag)
    })
    .await?;
    if status.kind == ChannelKind::Email {
        status.warnings.extend(notifier.mail_warning());
    }
    Ok(reply_with_etag(
        put_status(outcome),
        status.etag.clone(),
        status,
    ))
}

/// Read a channel, with its last error. For admins.
#[utoipa::path(get, path = "/v1/domains/{domain}/channels/{name}", params(DomainPath, NamePath),
    responses((status = 200, description = "The channel", body = ChannelStatus)))]
pub async fn get_channel(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<NamePath>,
) -> Result<Response> {
    let status = channels::get(&access, &path.name).await?;
    Ok(reply_with_etag(StatusCode::OK, status.etag.clone(), status))
}

/// Delete a channel. For admins; refused while a rule names it.
#[utoipa::path(delete, path = "/v1/domains/{domain}/channels/{name}", params(DomainPath, NamePath),
    responses((status = 204, description = "The channel is deleted, and its queued notifications are dropped")))]
pub async fn delete_channel(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    channels::delete(&access, &path.name, |etag| {
        if_match.check_optional_tag(etag)
    })
    .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send a test message to a channel. For admins.
///
/// The message is sent at once and is not retried. If it cannot be delivered, the reply is a 422
/// with the cause. An email channel sends it to at most 20 of its recipients.
#[utoipa::path(post, path = "/v1/domains/{domain}/channels/{name}/test", params(DomainPath, NamePath),
    responses((status = 200, description = "The receiver accepted the message", body = ChannelTestReply)))]
pub async fn test_channel(
    Auth(access): Auth<Access<Admin>>,
    Path(path): Path<NamePath>,
    notifier: Option<Extension<Notifier>>,
) -> Result<Json<ChannelTestReply>> {
    let (open_channel, notice) = OpenChannel::for_test(&access, &path.name).await?;
    let notifier = notifier.unwrap_or_default();
    if let Err(failure) = notifier.send(&open_channel, &[notice], access.now()).await {
        if failure.is_busy {
            return Err(Error::RateLimited {
                detail: failure.cause,
                wait: failure.retry_after,
            }
            .into());
        }
        open_channel
            .record_failure(&failure.cause, access.now() + failure.retry_after)
            .await?;
        return Err(Problem::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "undeliverable",
            failure.cause,
        ));
    }
    open_channel.record_success().await?;
    Ok(Json(ChannelTestReply { delivered: true }))
}
