//! The routes for a domain's alert rules.

use alerting::{
    Rule,
    evaluate::{self, RulePreview},
    rule_warnings, rules,
};
use axum::{Json, http::StatusCode, response::Response};
use serde::Serialize;
use shared::access::{Access, Edit, View};
use utoipa::ToSchema;
use web::{
    Auth, DomainPath, IfMatch, JsonBody, List, NamePath, PageParams, Pagination, Path, Result,
    put_status, reply_with_etag,
};

/// The rule as it was stored, with any warnings about it.
#[derive(Serialize, ToSchema)]
struct SetRule {
    #[serde(flatten)]
    rule: Rule,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// List a domain's rules, by name.
#[utoipa::path(get, path = "/v1/domains/{domain}/rules", params(DomainPath, PageParams),
    responses((status = 200, description = "A page of rules", body = List<Rule>)))]
pub async fn list_rules(
    Auth(access): Auth<Access<View>>,
    pagination: Pagination,
) -> Result<Response> {
    Ok(pagination.reply(rules::list(&access, &pagination.page_request()?).await?))
}

/// Create or replace a rule. For editors.
///
/// Changing the condition resolves the rule's open alerts. New alerts fire where the new condition
/// holds. The reply warns if the rule covers no thing, or if its things lack its fields.
#[utoipa::path(put, path = "/v1/domains/{domain}/rules/{name}", params(DomainPath, NamePath), request_body = Rule,
    responses((status = 200, description = "The replaced rule", body = SetRule), (status = 201, description = "The new rule", body = SetRule)))]
pub async fn put_rule(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
    mut body: JsonBody,
) -> Result<Response> {
    body.set_path_property("name", &path.name)?;
    // Ignore this read-only property, so that a client can edit a reply and send it back.
    body.object()?.remove("warnings");
    let rule: Rule = body.parse()?;
    let outcome = rules::put(&access, &rule, |etag| if_match.check_optional_tag(etag)).await?;
    let warnings = rule_warnings::warnings(&access, &rule).await;
    Ok(reply_with_etag(
        put_status(outcome),
        rule.etag(),
        SetRule { rule, warnings },
    ))
}

/// Find when a rule would have fired in the last 30 days, without saving it. For editors.
///
/// The reply's `warnings` say what was left out. A rule with `silent_for` cannot be previewed.
#[utoipa::path(post, path = "/v1/domains/{domain}/rule-preview", params(DomainPath), request_body = Rule,
    responses((status = 200, description = "The alerts that the rule would have raised", body = RulePreview)))]
pub async fn preview_rule(
    Auth(access): Auth<Access<Edit>>,
    mut body: JsonBody,
) -> Result<Json<RulePreview>> {
    // A rule that is not saved needs no name.
    body.object()?.insert("name".into(), "preview".into());
    let rule: Rule = body.parse()?;
    Ok(Json(evaluate::preview(&access, &rule).await?))
}

/// Read a rule.
#[utoipa::path(get, path = "/v1/domains/{domain}/rules/{name}", params(DomainPath, NamePath),
    responses((status = 200, description = "The rule", body = Rule)))]
pub async fn get_rule(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<NamePath>,
) -> Result<Response> {
    let rule = rules::get(&access, &path.name).await?;
    Ok(reply_with_etag(StatusCode::OK, rule.etag(), rule))
}

/// Delete a rule. Its open alerts are closed, and stay in the history. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/rules/{name}", params(DomainPath, NamePath),
    responses((status = 202, description = "The rule is deleted. Its alerts are closed in the background")))]
pub async fn delete_rule(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    rules::delete(&access, &path.name, |etag| {
        if_match.check_optional_tag(etag)
    })
    .await?;
    Ok(StatusCode::ACCEPTED)
}
