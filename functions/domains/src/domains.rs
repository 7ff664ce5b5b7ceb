use axum::{http::StatusCode, response::Response};
use shared::{
    access::{Access, Admin, Caller, Operator, View},
    domains,
    models::Domain,
};
use web::{Document, DomainPath, IfMatch, List, PageParams, Paging, Proof, Result, Tagged};

web::schema_with!(NewDomain = Domain + "admin": "The first admin, by default the caller.");

/// Create a domain with its first admin. For operators.
#[utoipa::path(post, path = "/v1/domains", request_body = NewDomain,
    responses((status = 201, description = "The new domain", body = Domain)))]
pub async fn create_domain(Proof(operator): Proof<Operator>, mut body: Document) -> Result<Tagged<Domain>> {
    let admin = body.take("admin")?;
    Ok(Tagged::created(domains::create(&operator, body.parse()?, admin).await?))
}

/// List the caller's domains. An operator gets all, in no particular order.
#[utoipa::path(get, path = "/v1/domains", params(PageParams),
    responses((status = 200, description = "A page of domains", body = List<Domain>)))]
pub async fn list_domains(Proof(caller): Proof<Caller>, paging: Paging) -> Result<Response> {
    Ok(paging.reply(domains::list(&caller, &paging.request()?).await?.showing_extra(caller.sees_extra())))
}

/// Read a domain's settings.
#[utoipa::path(get, path = "/v1/domains/{domain}", params(DomainPath),
    responses((status = 200, description = "The domain", body = Domain)))]
pub async fn get_domain(Proof(access): Proof<Access<View>>) -> Result<Tagged<Domain>> {
    Ok(Tagged::ok(domains::get(&access).await?.showing_extra(access.sees_extra())))
}

/// Change a domain's settings by a JSON merge patch, where null restores a default. For admins.
#[utoipa::path(patch, path = "/v1/domains/{domain}", params(DomainPath), request_body = Object,
    responses((status = 200, description = "The changed domain", body = Domain)))]
pub async fn update_domain(
    Proof(access): Proof<Access<Admin>>,
    if_match: IfMatch,
    body: Document,
) -> Result<Tagged<Domain>> {
    Ok(Tagged::ok(domains::update(&access, web::patch(body, if_match, true)?).await?.showing_extra(true)))
}

/// Delete a domain with its things, readings, keys, memberships, rules, alerts and audit log. For admins.
#[utoipa::path(delete, path = "/v1/domains/{domain}", params(DomainPath),
    responses((status = 202, description = "Gone; the name is free once the worker has purged it")))]
pub async fn delete_domain(Proof(access): Proof<Access<Admin>>, if_match: IfMatch) -> Result<StatusCode> {
    domains::delete(&access, |domain| if_match.check(Some(domain))).await?;
    Ok(StatusCode::ACCEPTED)
}
