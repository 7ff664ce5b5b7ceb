use alerting::{Rule, rules};
use axum::{http::StatusCode, response::Response};
use serde::Serialize;
use shared::access::{Access, Edit, View};
use utoipa::ToSchema;
use web::{Auth, DomainPath, IfMatch, JsonBody, List, PageParams, Pagination, Path, Result};

use crate::{NamePath, tagged};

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
/// Changing what it holds to be wrong ends its alerts, and new ones fire where the new condition holds.
#[utoipa::path(put, path = "/v1/domains/{domain}/rules/{name}", params(DomainPath, NamePath), request_body = Rule,
    responses((status = 200, description = "The replaced rule", body = SetRule), (status = 201, description = "The new rule", body = SetRule)))]
pub async fn put_rule(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
    mut body: JsonBody,
) -> Result<Response> {
    body.set_path_property("name", &path.name)?;
    body.object()?.remove("warnings");
    let rule: Rule = body.parse()?;
    let is_new = rules::put(&access, &rule, |old| if_match.check_optional_tag(old)).await?;
    let unknown = rules::unknown_things(&access, &rule).await?.into_iter();
    let warnings = unknown
        .map(|name| format!("no thing is named `{name}`; the rule covers it once it exists"))
        .collect();
    Ok(tagged(is_new, rule.etag(), SetRule { rule, warnings }))
}

/// Read a rule.
#[utoipa::path(get, path = "/v1/domains/{domain}/rules/{name}", params(DomainPath, NamePath),
    responses((status = 200, description = "The rule", body = Rule)))]
pub async fn get_rule(
    Auth(access): Auth<Access<View>>,
    Path(path): Path<NamePath>,
) -> Result<Response> {
    let rule = rules::get(&access, &path.name).await?;
    Ok(tagged(false, rule.etag(), rule))
}

/// Delete a rule. Its alerts end, and stay in the history. For editors.
#[utoipa::path(delete, path = "/v1/domains/{domain}/rules/{name}", params(DomainPath, NamePath),
    responses((status = 202, description = "Gone; the worker ends its alerts")))]
pub async fn delete_rule(
    Auth(access): Auth<Access<Edit>>,
    Path(path): Path<NamePath>,
    if_match: IfMatch,
) -> Result<StatusCode> {
    rules::delete(&access, &path.name, |old| if_match.check_optional_tag(old)).await?;
    Ok(StatusCode::ACCEPTED)
}
