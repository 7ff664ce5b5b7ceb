//! The middleware around every operation. It assigns a request id and a time budget, refuses input
//! that the operation does not declare, reports the capacity units used, and logs the outcome.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    http::{Method, StatusCode, request::Parts},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use serde::de::IgnoredAny;
use series::InputError;
use shared::access::RequestContext;
use store::{CapacityUsage, Error, Store, TimeBudget};
use tracing::Instrument;
use utoipa::openapi::{
    OpenApi, RefOr, Schema,
    path::{Operation, ParameterIn},
};
use utoipa_axum::router::OpenApiRouter;

use crate::{
    Problem, RefusalReason, RefusedBody, Result,
    body::{self, BodyDamage},
    openapi,
};

/// Carries the [`RequestContext`] to the extractors that check access. This type must stay private
/// to the crate: a handler that could name it could extract the store without any check.
#[derive(Clone)]
pub(crate) struct ContextExtension(pub RequestContext);

/// A request extension with the id that Lambda gave the request.
#[derive(Clone)]
pub(crate) struct RequestId(pub String);

struct QueryParameter {
    name: String,
    is_repeatable: bool,
}

/// The inputs that an operation declares in the OpenAPI document.
struct DeclaredInputs {
    query: Vec<QueryParameter>,
    has_body: bool,
}

impl DeclaredInputs {
    fn of(operation: &Operation) -> Self {
        let mut query = Vec::new();
        for parameter in operation.parameters.iter().flatten() {
            if let RefOr::T(parameter) = parameter
                && parameter.parameter_in == ParameterIn::Query
            {
                query.push(QueryParameter {
                    name: parameter.name.clone(),
                    is_repeatable: matches!(parameter.schema, Some(RefOr::T(Schema::Array(_)))),
                });
            }
        }
        Self {
            query,
            has_body: operation.request_body.is_some(),
        }
    }
}

/// The declared inputs of operations, by route pattern and method.
type InputsByRoute = HashMap<String, HashMap<Method, DeclaredInputs>>;

/// What the middleware knows about one function.
struct FunctionState {
    /// `None` for a function that uses no table.
    store: Option<Store>,
    inputs: InputsByRoute,
}

/// Wraps one function's routes. Pass the result to [`crate::with_server_middleware`], alone or
/// merged with other functions' routers.
pub fn with_request_middleware(routes: OpenApiRouter, store: Option<Store>) -> Router {
    let (router, document) = routes.split_for_parts();
    let inputs = inputs_by_route(document);
    let function = Arc::new(FunctionState { store, inputs });
    router
        .method_not_allowed_fallback(method_not_allowed)
        .route_layer(from_fn_with_state(function, request_middleware))
}

/// Leaves out the operations of foreign protocols, which ignore unknown input.
fn inputs_by_route(mut document: OpenApi) -> InputsByRoute {
    let mut inputs = InputsByRoute::new();
    for (path, method, operation) in openapi::operations(&mut document) {
        if !openapi::is_foreign_protocol(operation) {
            let by_method = inputs.entry(path.to_owned()).or_default();
            by_method.insert(method, DeclaredInputs::of(operation));
        }
    }
    inputs
}

async fn method_not_allowed(method: Method) -> Problem {
    let detail =
        format!("this path does not take {method}; the `Allow` header lists what it takes");
    Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
}

async fn request_middleware(
    State(function): State<Arc<FunctionState>>,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Response {
    let id = request
        .extensions()
        .get()
        .map_or_else(store::random_id, |RequestId(id)| id.clone());
    // Log the route's pattern, because the path and the query hold the user's data.
    let span = tracing::error_span!("request", request_id = id, method = %request.method(), route = route.as_str());
    let serve_and_log = async {
        let served = function.serve(route.as_str(), request, next).await;
        let (response, usage) =
            served.unwrap_or_else(|problem| (problem.into_response(), CapacityUsage::default()));
        log_outcome(response.status(), usage);
        (response, usage)
    };
    let (response, CapacityUsage { read, write, calls }) = serve_and_log.instrument(span).await;
    // Only a success reports its cost. The cost of a refusal would reveal whether a hidden domain
    // exists.
    let capacity_header = response.status().is_success().then(|| {
        let cost = format!("read={read}, write={write}, calls={calls}");
        [("x-capacity", cost)]
    });
    (capacity_header, [("x-request-id", id)], response).into_response()
}

fn log_outcome(status: StatusCode, usage: CapacityUsage) {
    match status.as_u16() {
        status @ 500.. => tracing::error!(status, "failed"),
        status @ 400.. => tracing::info!(status, "refused"),
        // Successes are not logged by default, because a log line costs nearly as much as storing a
        // reading.
        status => tracing::debug!(
            status,
            read = usage.read,
            write = usage.write,
            calls = usage.calls,
            "served"
        ),
    }
}

impl FunctionState {
    /// Checks the request's inputs and runs its handler. Returns the capacity units used too.
    async fn serve(
        &self,
        route: &str,
        request: Request,
        next: Next,
    ) -> Result<(Response, CapacityUsage)> {
        let (mut parts, body) = request.into_parts();
        // Receive the whole body before the time budget starts, as happens behind API Gateway.
        let body = body::receive(body).await.map_err(|problem| {
            // The gateway's damage can triple a body's size, so report the damage instead of the
            // size.
            let damage = parts.extensions.get::<BodyDamage>().copied();
            damage.map_or(problem, Problem::from)
        })?;
        self.check_inputs(route, &mut parts, &body)?;
        let mut request = Request::from_parts(parts, body.into());

        let Some(store) = &self.store else {
            return Ok((next.run(request).await, CapacityUsage::default()));
        };
        let context = RequestContext::new(store.with_budget(TimeBudget::REQUEST));
        request
            .extensions_mut()
            .insert(ContextExtension(context.clone()));
        let response = next.run(request).await;
        let response = explain_read_limit(context.store(), response);
        let reason = response
            .extensions()
            .get()
            .map(|RefusalReason(reason)| reason.as_str());
        context.log_sampled_refusal(reason).await;
        Ok((response, context.store().usage()))
    }

    /// Refuses query parameters and a body that the operation does not declare.
    fn check_inputs(&self, route: &str, parts: &mut Parts, body: &[u8]) -> Result<()> {
        let method = if parts.method == Method::HEAD {
            &Method::GET
        } else {
            &parts.method
        };
        let by_method = self.inputs.get(route);
        let Some(declared) = by_method.and_then(|by_method| by_method.get(method)) else {
            return Ok(());
        };
        check_query(parts.uri.query().unwrap_or_default(), &declared.query)?;
        if !declared.has_body {
            if let Some(RefusedBody(problem)) = parts.extensions.remove() {
                return Err(problem);
            }
            expect_no_body(body)?;
        }
        Ok(())
    }
}

/// Adds the limit on read units to a 422 reply, if the request has reached that limit. A query
/// stops in the same way when it runs out of units as when it runs out of time, so its own error
/// does not name the limit.
fn explain_read_limit(store: &Store, response: Response) -> Response {
    if response.status() == StatusCode::UNPROCESSABLE_ENTITY
        && let Some(RefusalReason(reason)) = response.extensions().get()
        && let Some(limit) = store.read_limit_message()
    {
        return Problem::from(Error::QueryTooLarge(format!("{limit}: {reason}"))).into_response();
    }
    response
}

/// Refuses a body. `{}` and `null` count as no body, because some clients always send JSON.
fn expect_no_body(body: &[u8]) -> Result<(), Error> {
    if body.trim_ascii().is_empty() {
        return Ok(());
    }
    let object: Option<BTreeMap<String, IgnoredAny>> = serde_json::from_slice(body)
        .map_err(|_| Error::Invalid(vec![InputError::new("this operation takes no body")]))?;
    match object.unwrap_or_default().into_keys().next() {
        Some(name) => Err(Error::invalid(
            &name,
            "unknown property; this operation takes no body",
        )),
        None => Ok(()),
    }
}

/// Refuses parameters that are unknown, empty, or repeated without being declared as a list.
fn check_query(query: &str, declared: &[QueryParameter]) -> Result<(), Error> {
    let mut seen = Vec::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let Some(parameter) = declared.iter().find(|parameter| parameter.name == name) else {
            return Err(unknown_parameter(&name, declared));
        };
        if value.is_empty() && name != "cursor" {
            return Err(Error::malformed(
                &name,
                "this has no value; give one, or leave it out",
            ));
        }
        if !parameter.is_repeatable {
            if seen.contains(&name) {
                return Err(Error::malformed(&name, "this is given twice"));
            }
            seen.push(name);
        }
    }
    Ok(())
}

fn unknown_parameter(name: &str, declared: &[QueryParameter]) -> Error {
    let names: Vec<_> = declared
        .iter()
        .map(|parameter| parameter.name.as_str())
        .collect();
    let accepted = if names.is_empty() {
        "none".to_owned()
    } else {
        names.join(", ")
    };
    Error::invalid(
        name,
        format!("unknown parameter; this operation takes {accepted}"),
    )
}
