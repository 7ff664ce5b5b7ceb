//! InfluxDB's `/query` endpoint.

use axum::{
    Json,
    http::HeaderMap,
    response::{IntoResponse, Response},
};
use formats::lines::TimestampUnit;
use influxql::{Failure, Output, Statement, StatementResult};
use serde::Serialize;
use series::InputError;
use shared::{access::ReadReadings, domains, models::Secret};
use store::{Error, PageRequest};
use utoipa::IntoParams;
use web::{Body, KeyAuth, Result};

use super::{
    errors::Version,
    params::{authorize, request_key, request_policy},
};
use crate::request::Params;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the request")]
struct QueryParams {
    /// The statements, separated by `;`.
    q: Option<String>,
    /// The domain. Only a user's token needs it, because an API key belongs to one domain.
    db: Option<String>,
    /// The retention policy for a `SELECT` that does not name one.
    rp: Option<String>,
    /// Return times as numbers in this unit (`ns`, `u`, `ms`, `s`, `m` or `h`) instead of as text.
    epoch: Option<String>,
    /// A JSON object with the value of each `$name` in the statements.
    params: Option<String>,
}

#[derive(Serialize)]
struct Results {
    results: Vec<StatementResult>,
}

/// Run an InfluxQL query, as Grafana does.
///
/// A statement that fails has an `error` in its result.
#[utoipa::path(get, path = "/query", params(QueryParams),
    responses((status = 200, description = "A result for each statement", body = Object)))]
pub async fn influx_query(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<Body>,
) -> Response {
    let results = query(key_auth, headers, params, body).await;
    results.map_or_else(
        |problem| Version::One.error_response(&problem),
        |results| Json(results).into_response(),
    )
}

/// Run an InfluxQL query whose parameters are in a form.
#[utoipa::path(post, path = "/query", params(QueryParams),
    request_body(content = String, content_type = "application/x-www-form-urlencoded"),
    responses((status = 200, description = "A result for each statement", body = Object)))]
pub async fn influx_query_by_form(
    key_auth: KeyAuth,
    headers: HeaderMap,
    params: Params,
    body: Result<Body>,
) -> Response {
    influx_query(key_auth, headers, params, body).await
}

async fn query(
    key_auth: KeyAuth,
    headers: HeaderMap,
    mut params: Params,
    body: Result<Body>,
) -> Result<Results> {
    params.add_form(body?.bytes());
    let key = request_key(&headers, &params)?;
    // Authenticate before parsing, so that an anonymous caller cannot use up CPU time.
    key_auth.caller(&key).await?;
    let malformed = |text: String| Error::Malformed(InputError::new(text));
    let text = params
        .get("q")
        .ok_or_else(|| malformed(r#"missing required parameter "q""#.into()))?;
    let statements = influxql::parse(text, params.get("params"));
    let mut statements =
        statements.map_err(|cause| malformed(format!("error parsing query: {cause}")))?;
    for statement in &mut statements {
        if let Statement::Select(select) = statement
            && select.policy.is_none()
        {
            select.policy = request_policy(&params).map(str::to_owned);
        }
    }
    let mut output = Output::new(epoch_unit(&params)?);
    let mut results = Vec::new();
    let mut has_failed = false;
    for statement in &statements {
        let outcome = if has_failed {
            Err(Failure::Refused("not executed".into()))
        } else {
            let database = params.get("db");
            Box::pin(run_statement(
                &key_auth,
                &key,
                database,
                statement,
                &mut output,
            ))
            .await
        };
        let refusal = match outcome {
            Ok(()) => None,
            Err(Failure::Refused(cause) | Failure::Store(Error::QueryTooLarge(cause))) => {
                match key_auth.read_limit_message() {
                    Some(limit) => Some(format!("{limit}: {cause}")),
                    None => Some(cause),
                }
            }
            Err(Failure::Store(error)) => return Err(error.into()),
        };
        has_failed = refusal.is_some();
        results.push(output.finish_statement(results.len(), refusal));
    }
    Ok(Results { results })
}

/// The nanoseconds in the unit that `epoch` names, or `None` for times as text.
fn epoch_unit(params: &Params) -> Result<Option<i128>, Error> {
    let epoch = params.get("epoch").filter(|epoch| *epoch != "rfc3339");
    match epoch.map(str::parse) {
        None => Ok(None),
        Some(Ok(TimestampUnit::Nanoseconds(unit))) => Ok(Some(unit.into())),
        Some(_) => Err(Error::malformed("epoch", "write ns, u, ms, s, m or h")),
    }
}

async fn run_statement(
    key_auth: &KeyAuth,
    key: &Secret,
    database: Option<&str>,
    statement: &Statement,
    output: &mut Output,
) -> Result<(), Failure> {
    match statement {
        // Telegraf sends this with a key that may only write. The key's domain already exists, so
        // there is nothing to do.
        Statement::CreateDatabase => Ok(()),
        Statement::ShowDatabases => {
            output.list("databases", "name", databases(key_auth, key).await?)
        }
        Statement::Show(show) => {
            let access =
                authorize::<ReadReadings>(key_auth, key, show.database.as_deref().or(database))
                    .await?;
            influxql::show(&access, show, output).await
        }
        Statement::Select(select) => {
            let access =
                authorize::<ReadReadings>(key_auth, key, select.database.as_deref().or(database))
                    .await?;
            influxql::select(&access, select, output).await
        }
    }
}

/// The names of the domains that the caller can see, sorted.
async fn databases(key_auth: &KeyAuth, key: &Secret) -> Result<Vec<String>, Error> {
    let caller = key_auth.caller(key).await?;
    if let Some(domain) = caller.domain() {
        return Ok(vec![domain.to_string()]);
    }
    let page = domains::list(
        &caller,
        &PageRequest {
            limit: 10_000,
            after: None,
        },
    )
    .await?;
    if page.next.is_some() {
        return Err(Error::QueryTooLarge(
            "there are too many domains for one reply; list them at /v1/domains".into(),
        ));
    }
    let mut names = Vec::from_iter(
        page.items
            .into_iter()
            .map(|listed| listed.item.value.domain.to_string()),
    );
    names.sort();
    Ok(names)
}
