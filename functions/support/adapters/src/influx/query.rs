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

use super::{errors::Version, key, open, policy};
use crate::request::Params;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "it only describes the request")]
struct QueryParams {
    /// The statements, with `;` between them.
    q: Option<String>,
    /// The domain, for a user's token. A key has its own.
    db: Option<String>,
    /// The retention policy of a `SELECT` that names none.
    rp: Option<String>,
    /// Gives times as numbers in this unit, and not as text.
    epoch: Option<String>,
    /// A JSON object with the values of `$names`.
    params: Option<String>,
}

#[derive(Serialize)]
struct Results {
    results: Vec<StatementResult>,
}

/// Run InfluxQL, as Grafana does. A statement that fails has an `error` in its result.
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

/// The same, with parameters in a form.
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
    let key = key(&headers, &params)?;
    // Before the query is parsed, which a stranger should not get to pay for with our time.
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
            select.policy = policy(&params).map(str::to_owned);
        }
    }
    let unit = match params
        .get("epoch")
        .filter(|epoch| *epoch != "rfc3339")
        .map(str::parse)
    {
        None => None,
        Some(Ok(TimestampUnit::Nanoseconds(unit))) => Some(unit.into()),
        Some(_) => return Err(Error::malformed("epoch", "write ns, u, ms, s, m or h").into()),
    };

    let mut output = Output::new(unit);
    let mut results = Vec::new();
    let mut failed = false;
    for statement in &statements {
        let outcome = match failed {
            true => Err(Failure::Refused("not executed".into())),
            false => {
                Box::pin(run(
                    &key_auth,
                    &key,
                    params.get("db"),
                    statement,
                    &mut output,
                ))
                .await
            }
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
        failed = refusal.is_some();
        results.push(output.finish_statement(results.len(), refusal));
    }
    Ok(Results { results })
}

async fn run(
    key_auth: &KeyAuth,
    key: &Secret,
    database: Option<&str>,
    statement: &Statement,
    output: &mut Output,
) -> Result<(), Failure> {
    match statement {
        // Telegraf sends it with its key for writing, and the key's domain is there.
        Statement::CreateDatabase => Ok(()),
        Statement::ShowDatabases => {
            output.list("databases", "name", databases(key_auth, key).await?)
        }
        Statement::Show(show) => {
            let access =
                open::<ReadReadings>(key_auth, key, show.database.as_deref().or(database)).await?;
            influxql::show(&access, show, output).await
        }
        Statement::Select(select) => {
            let access =
                open::<ReadReadings>(key_auth, key, select.database.as_deref().or(database))
                    .await?;
            influxql::select(&access, select, output).await
        }
    }
}

async fn databases(key_auth: &KeyAuth, key: &Secret) -> Result<Vec<String>, Error> {
    let caller = key_auth.caller(key).await?;
    if let Some(own) = caller.domain() {
        return Ok(vec![own.to_string()]);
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
