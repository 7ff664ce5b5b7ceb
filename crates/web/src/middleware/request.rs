//! What surrounds every operation: a request id, a budget, a check of the query, a cost and a log line.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    http::{Method, StatusCode},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use serde::de::IgnoredAny;
use series::InputError;
use shared::access::RequestContext;
use store::{CapacityUsage, Error, Store, TimeBudget};
use tracing::Instrument;
use utoipa::openapi::{RefOr, Schema, path::ParameterIn};
use utoipa_axum::router::OpenApiRouter;

use crate::{
    Problem, RefusalReason, RefusedBody, Result,
    body::{self, BodyDamage},
    openapi,
};

/// Private, so that a handler gets at the store only through a proof.
#[derive(Clone)]
pub(crate) struct RequestStore(pub RequestContext);

/// The id that Lambda gave the request.
#[derive(Clone)]
pub(crate) struct RequestId(pub String);

struct Parameter {
    name: String,
    repeats: bool,
}

/// What an operation takes, as the OpenAPI document has it.
struct Inputs {
    query: Vec<Parameter>,
    has_body: bool,
}

struct Function {
    store: Option<Store>,
    /// By path and method.
    inputs: HashMap<String, HashMap<Method, Inputs>>,
}

/// Makes one function's routes ready to serve, or to merge with others'. See [`crate::with_server_middleware`].
pub fn with_request_middleware(routes: OpenApiRouter, store: Option<Store>) -> Router {
    let (router, mut document) = routes.split_for_parts();
    let mut inputs: HashMap<String, HashMap<_, _>> = HashMap::new();
    for (path, method, operation) in
        openapi::operations(&mut document).filter(|(_, _, it)| !openapi::is_foreign_protocol(it))
    {
        let declared = operation.parameters.take().into_iter().flatten();
        let in_query = declared.filter_map(|parameter| match parameter {
            RefOr::T(parameter) if parameter.parameter_in == ParameterIn::Query => {
                let repeats = matches!(parameter.schema, Some(RefOr::T(Schema::Array(_))));
                Some(Parameter {
                    name: parameter.name,
                    repeats,
                })
            }
            _ => None,
        });
        let declared = Inputs {
            query: in_query.collect(),
            has_body: operation.request_body.is_some(),
        };
        inputs
            .entry(path.to_owned())
            .or_default()
            .insert(method, declared);
    }
    let wrong_method = |method: Method| async move {
        let detail =
            format!("this path does not take {method}; the `Allow` header lists what it takes");
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
    };
    let function = Arc::new(Function { store, inputs });
    router
        .method_not_allowed_fallback(wrong_method)
        .route_layer(from_fn_with_state(function, request_middleware))
}

async fn request_middleware(
    State(function): State<Arc<Function>>,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Response {
    let id = request
        .extensions()
        .get()
        .map_or_else(store::random_id, |RequestId(id)| id.clone());
    // The route's pattern and never the request's path or query, which are the user's text.
    let span = tracing::error_span!("request", request_id = id, method = %request.method(), route = route.as_str());
    let served = async {
        let served = function.serve(route.as_str(), request, next).await;
        let (response, usage) =
            served.unwrap_or_else(|problem| (problem.into_response(), CapacityUsage::default()));
        match response.status().as_u16() {
            status @ 500.. => tracing::error!(status, "failed"),
            status @ 400.. => tracing::info!(status, "refused"),
            // A logged line costs nearly as much as a stored reading.
            status => tracing::debug!(
                status,
                read = usage.read,
                write = usage.write,
                calls = usage.calls,
                "served"
            ),
        }
        (response, usage)
    };
    let (response, CapacityUsage { read, write, calls }) = served.instrument(span).await;
    // A refusal's cost would tell a hidden domain from a missing one.
    let cost = response.status().is_success().then(|| {
        [(
            "x-capacity",
            format!("read={read}, write={write}, calls={calls}"),
        )]
    });
    (cost, [("x-request-id", id)], response).into_response()
}

impl Function {
    async fn serve(
        &self,
        route: &str,
        request: Request,
        next: Next,
    ) -> Result<(Response, CapacityUsage)> {
        let (mut parts, body) = request.into_parts();
        // As behind the gateway, the time allowed starts once the body is here.
        let body = body::receive(body).await;
        // Damage makes a body up to three times as long, so it is the cause to name when that is too long.
        let body = body.map_err(|problem| {
            parts
                .extensions
                .get::<BodyDamage>()
                .copied()
                .map_or(problem, Problem::from)
        })?;
        let method = if parts.method == Method::HEAD {
            &Method::GET
        } else {
            &parts.method
        };
        if let Some(known) = self
            .inputs
            .get(route)
            .and_then(|methods| methods.get(method))
        {
            check_query(parts.uri.query().unwrap_or_default(), &known.query)?;
            if !known.has_body {
                if let Some(RefusedBody(problem)) = parts.extensions.remove() {
                    return Err(problem);
                }
                expect_no_body(&body)?;
            }
        }
        let context = self
            .store
            .as_ref()
            .map(|store| RequestContext::new(store.with_budget(TimeBudget::REQUEST)));
        if let Some(context) = &context {
            parts.extensions.insert(RequestStore(context.clone()));
        }
        let mut response = next.run(Request::from_parts(parts, body.into())).await;
        if let Some(context) = &context {
            response = name_read_limit(context.store(), response);
            context
                .log_sampled_refusal(
                    response
                        .extensions()
                        .get()
                        .map(|RefusalReason(cause)| cause.as_str()),
                )
                .await;
        }
        Ok((
            response,
            context
                .map(|context| context.store().usage())
                .unwrap_or_default(),
        ))
    }
}

/// Queries end on running out of read units as they do on running out of time, so their refusals lack that cause.
fn name_read_limit(store: &Store, response: Response) -> Response {
    let cause = response
        .extensions()
        .get::<RefusalReason>()
        .filter(|_| response.status() == StatusCode::UNPROCESSABLE_ENTITY);
    match cause
        .and_then(|RefusalReason(cause)| Some(format!("{}: {cause}", store.read_limit_message()?)))
    {
        Some(detail) => Problem::from(Error::QueryTooLarge(detail)).into_response(),
        None => response,
    }
}

/// Some clients always send JSON, so `{}` and `null` count as no body.
fn expect_no_body(body: &[u8]) -> Result<(), Error> {
    if body.trim_ascii().is_empty() {
        return Ok(());
    }
    let first_property = match serde_json::from_slice::<Option<BTreeMap<String, IgnoredAny>>>(body)
    {
        Ok(object) => object.unwrap_or_default().into_keys().next(),
        Err(_) => {
            return Err(Error::Invalid(vec![InputError::new(
                "this operation takes no body",
            )]));
        }
    };
    first_property.map_or(Ok(()), |name| {
        Err(Error::invalid(
            &name,
            "unknown property; this operation takes no body",
        ))
    })
}

fn check_query(query: &str, known: &[Parameter]) -> Result<(), Error> {
    let mut seen = Vec::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let Some(parameter) = known.iter().find(|parameter| parameter.name == name) else {
            let names: Vec<_> = known
                .iter()
                .map(|parameter| parameter.name.as_str())
                .collect();
            let takes = if names.is_empty() {
                "none".to_owned()
            } else {
                names.join(", ")
            };
            return Err(Error::invalid(
                &name,
                format!("unknown parameter; this operation takes {takes}"),
            ));
        };
        if value.is_empty() && name != "cursor" {
            return Err(Error::Malformed(InputError::for_field(
                &name,
                "this has no value; give one, or leave it out",
            )));
        }
        if !parameter.repeats && seen.contains(&name) {
            return Err(Error::malformed(&name, "this is given twice"));
        }
        if !parameter.repeats {
            seen.push(name);
        }
    }
    Ok(())
}
