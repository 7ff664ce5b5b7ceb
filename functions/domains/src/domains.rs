//! Create, list, read, change and delete domains.

use axum::{http::StatusCode, response::Response};
use shared::{
    access::{Access, Admin, Caller, Operator, View},
    domains,
    models::Domain,
};
use web::{Auth, DomainPath, IfMatch, JsonBody, List, PageParams, Pagination, Result, WithEtag};

web::schema_with!(NewDomain = Domain + "admin": "The username of the first admin. Defaults to the caller.");

/// Create a domain with its first admin. For operators.
#[utoipa::path(post, path = "/v1/domains", request_body = NewDomain,
    responses((status = 201, description = "The new domain", body = Domain)))]
pub async fn create_domain(
    Auth(operator): Auth<Operator>,
    mut body: JsonBody,
) -> Result<WithEtag<Domain>> {
    let admin = body.take("admin")?;
    let domain = branding::create_domain(&operator, body.parse()?, admin).await?;
    Ok(WithEtag::created(domain))
}

/// List the caller's domains. An operator gets all domains, in no particular order.
#[utoipa::path(get, path = "/v1/domains", params(PageParams),
    responses((status = 200, description = "A page of domains", body = List<Domain>)))]
pub async fn list_domains(Auth(caller): Auth<Caller>, pagination: Pagination) -> Result<Response> {
    let page = domains::list(&caller, &pagination.page_request()?).await?;
    Ok(pagination.reply(page.with_extra_shown(caller.can_see_extra())))
}

/// Read a domain's settings.
#[utoipa::path(get, path = "/v1/domains/{domain}", params(DomainPath),
    responses((status = 200, description = "The domain", body = Domain)))]
pub async fn get_domain(Auth(access): Auth<Access<View>>) -> Result<WithEtag<Domain>> {
    let domain = domains::get(&access).await?;
    Ok(WithEtag::ok(
        domain.with_extra_shown(access.can_see_extra()),
    ))
}

/// Change a domain's settings with a JSON merge patch. For admins.
///
/// Setting a property to null restores its default.
#[utoipa::path(patch, path = "/v1/domains/{domain}", params(DomainPath), request_body = Object,
    responses((status = 200, description = "The changed domain", body = Domain)))]
pub async fn update_domain(
    Auth(access): Auth<Access<Admin>>,
    if_match: IfMatch,
    body: JsonBody,
) -> Result<WithEtag<Domain>> {
    let change = web::merge_patch(body, if_match, true)?;
    let domain = branding::update_domain(&access, change).await?;
    Ok(WithEtag::ok(domain.with_extra_shown(true)))
}

/// Delete a domain and everything in it. For admins.
///
/// This deletes the domain's things, readings, keys, memberships, rules, alerts and audit log.
#[utoipa::path(delete, path = "/v1/domains/{domain}", params(DomainPath),
    responses((status = 202, description = "Deleted. The name can be used again once the worker has removed the data")))]
pub async fn delete_domain(
    Auth(access): Auth<Access<Admin>>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    domains::delete(&access, |domain| if_match.check(Some(domain))).await?;
    Ok(StatusCode::ACCEPTED)
}
