//! Redeeming an authorisation code at a token endpoint that is as strict as Okta's and Google's.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{
    Extension, Json, Router,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::*;

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";
const SECRET: &str = "w+rd/&=";

struct Provider {
    url: String,
    /// The client authentication method of each token request.
    used: Arc<Mutex<Vec<&'static str>>>,
}

/// The request's client authentication method, and whether its credentials are correct. `None` if
/// the request uses two methods.
fn authentication(
    headers: &HeaderMap,
    form: &HashMap<String, String>,
) -> Option<(&'static str, bool)> {
    let is_our_client = form.get("client_id").is_some_and(|id| id == "iot");
    match (headers.get("authorization"), form.get("client_secret")) {
        (Some(_), secret) if secret.is_some() || form.contains_key("client_id") => None,
        (Some(basic), _) => Some((
            BASIC,
            *basic == format!("Basic {}", STANDARD.encode("iot:w%2Brd%2F%26%3D")),
        )),
        (None, Some(secret)) => Some((POST, is_our_client && secret == SECRET)),
        (None, None) => Some(("none", is_our_client)),
    }
}

impl Provider {
    /// Starts a provider that advertises the methods `listed`, and whose only client is registered
    /// for the method `registered`.
    async fn start(listed: Value, registered: &'static str) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let document = json!({"issuer": url, "authorization_endpoint": url, "token_endpoint": url, "jwks_uri": url,
            "keys": [], "token_endpoint_auth_methods_supported": listed});
        let used = Arc::<Mutex<Vec<_>>>::default();
        let methods = used.clone();
        let redeem = move |headers: HeaderMap, form: String| async move {
            let form = form_urlencoded::parse(form.as_bytes())
                .into_owned()
                .collect::<HashMap<_, _>>();
            let method = authentication(&headers, &form);
            methods
                .lock()
                .unwrap()
                .push(method.map_or("two", |(name, _)| name));
            let (status, error, description) = match method {
                None => (
                    401,
                    "invalid_request",
                    "Cannot supply multiple client credentials.",
                ),
                Some(("none", _)) if registered != "none" => {
                    (400, "invalid_request", "client_secret is missing.")
                }
                Some(method) if method != (registered, true) => {
                    (401, "invalid_client", "Client authentication failed.")
                }
                Some(_) if form["code_verifier"] != "v" => {
                    (400, "invalid_request", "The code verifier is malformed.")
                }
                Some(_) if form["code"] != "good" => (
                    400,
                    "invalid_grant",
                    "The code was issued to another client.",
                ),
                Some(_) => return (StatusCode::OK, Json(json!({"id_token": "unsigned"}))),
            };
            (
                StatusCode::from_u16(status).unwrap(),
                Json(json!({"error": error, "error_description": description})),
            )
        };
        let routes = Router::new().fallback(get(|| async { Json(document) }).post(redeem));
        tokio::spawn(async { axum::serve(listener, routes).await });
        Self { url, used }
    }

    async fn sign_in(&self, app: &App, secret: Option<&str>, body: Value) -> Reply {
        let provider = thingstead_users::Provider::new(&self.url, "iot", secret.map(str::to_owned));
        Client::new(app.router.clone().layer(Extension(provider.ok())))
            .post("/v1/sessions", body)
            .await
    }
}

fn grant(code: &str, verifier: &str) -> Value {
    json!({"code": code, "code_verifier": verifier, "redirect_uri": "http://localhost/"})
}

#[tokio::test]
async fn a_token_request_uses_one_authentication_method_that_the_provider_lists() {
    let app = App::new().await;
    for (listed, registered, used) in [
        (
            json!([BASIC, POST, "private_key_jwt", "none"]),
            BASIC,
            &[BASIC][..],
        ),
        (json!([POST]), POST, &[POST]),
        (json!([POST, BASIC]), POST, &[BASIC, POST]),
        (Value::Null, BASIC, &[BASIC]),
        (json!([BASIC, "none"]), "none", &["none"]),
    ] {
        let provider = Provider::start(listed, registered).await;
        let secret = (registered != "none").then_some(SECRET);
        // The code is redeemed, and only then does the stand-in's token fail its check.
        provider
            .sign_in(&app, secret, grant("good", "v"))
            .await
            .refuses(401, "no ID token signed");
        assert_eq!(*provider.used.lock().unwrap(), used);
    }
}

#[tokio::test]
async fn only_a_refused_code_asks_to_sign_in_again() {
    let app = App::new().await;
    let provider = Provider::start(json!([BASIC, POST]), BASIC).await;
    for body in [grant("spent", "v"), grant("good", "")] {
        provider
            .sign_in(&app, Some(SECRET), body)
            .await
            .refuses(401, "sign in again");
    }
    assert_eq!(*provider.used.lock().unwrap(), [BASIC; 2]);
    for secret in [None, Some("wrong")] {
        provider
            .sign_in(&app, secret, grant("good", "v"))
            .await
            .refuses(503, "refuses this installation's client");
    }
    let provider = Provider::start(json!(["private_key_jwt"]), "private_key_jwt").await;
    provider
        .sign_in(&app, Some(SECRET), grant("good", "v"))
        .await
        .refuses(503, "the log has the cause");
    assert_eq!(provider.used.lock().unwrap().len(), 0);
}

#[cfg(unix)]
#[tokio::test]
async fn the_provider_s_explanation_is_logged() {
    use crate::serve::{Server, serve};

    let provider = Provider::start(json!([BASIC, POST]), BASIC).await;
    let try_signing_in = move || {
        let folder = tempfile::tempdir().unwrap();
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut command = serve(
            folder.path(),
            &["--oidc-issuer", &provider.url, "--oidc-client-id", "iot"],
        );
        command.stderr(log.reopen().unwrap());
        assert_eq!(
            Server::start(command).call("", "POST", "/v1/sessions", &grant("good", "v")),
            None
        );
        std::fs::read_to_string(log.path()).unwrap()
    };
    let log = tokio::task::spawn_blocking(try_signing_in).await.unwrap();
    assert!(
        log.contains("invalid_request client_secret is missing"),
        "{log}"
    );
}
