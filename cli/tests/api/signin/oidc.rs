//! Signing in with valid and invalid ID tokens from a provider on loopback. `checks.console` tests
//! the authorisation code flow with a real provider.

use axum::{
    Extension, Json, Router,
    http::{HeaderMap, StatusCode},
    routing::get,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};

use super::{client_from, invitations::invite};
use crate::{lost_races, secrets::SecretsManager, support::*};

struct Issuer {
    url: String,
    key: EcdsaKeyPair,
}

fn new_key() -> EcdsaKeyPair {
    let algorithm = &ECDSA_P256_SHA256_FIXED_SIGNING;
    let random = SystemRandom::new();
    EcdsaKeyPair::from_pkcs8(
        algorithm,
        EcdsaKeyPair::generate_pkcs8(algorithm, &random)
            .unwrap()
            .as_ref(),
        &random,
    )
    .unwrap()
}

impl Issuer {
    async fn of(app: &mut App) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let key = new_key();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let point = key.public_key().as_ref();
        let jwk = json!({"kty": "EC", "crv": "P-256", "x": URL_SAFE_NO_PAD.encode(&point[1..33]), "y": URL_SAFE_NO_PAD.encode(&point[33..])});
        let document = json!({"issuer": url, "authorization_endpoint": url, "token_endpoint": url, "jwks_uri": url, "keys": [jwk]});
        // The token endpoint refuses every code: with 400 if the client authenticates as
        // `iot:word`, and otherwise with 401.
        let redeem = |headers: HeaderMap, _form: String| async move {
            let is_client = headers
                .get("authorization")
                .is_some_and(|value| value == "Basic aW90OndvcmQ=");
            if is_client {
                StatusCode::BAD_REQUEST
            } else {
                StatusCode::UNAUTHORIZED
            }
        };
        let routes = Router::new().fallback(get(|| async { Json(document) }).post(redeem));
        tokio::spawn(async { axum::serve(listener, routes).await });
        app.restart();
        app.operator.router = app.router.clone().layer(Extension(
            thingstead_users::Provider::new(&url, "iot", None).ok(),
        ));
        Self { url, key }
    }

    fn sign(&self, algorithm: &str, changes: Value) -> String {
        let mut claims = json!({"iss": self.url, "aud": "iot", "sub": "s1", "email": "ada@example.com", "exp": 4_000_000_000_u32});
        claims
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        let text = [json!({"alg": algorithm}), claims]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        format!(
            "{text}.{}",
            URL_SAFE_NO_PAD.encode(
                self.key
                    .sign(&SystemRandom::new(), text.as_bytes())
                    .unwrap()
            )
        )
    }

    async fn sign_in(&self, app: &App, changes: Value) -> Reply {
        app.without_token()
            .post(
                "/v1/sessions",
                json!({"id_token": self.sign("ES256", changes)}),
            )
            .await
    }
}

/// Joins a domain and signs in with an ID token. Returns the installation, whose proxy has recorded
/// the IAM permissions that were used.
pub async fn join_by_identity() -> App {
    let mut app = App::with_domain().await;
    let issuer = Issuer::of(&mut app).await;
    app.without_token()
        .get("/v1/sessions/options")
        .await
        .has(json!({"oidc": {"client_id": "iot"}}));
    issuer
        .sign_in(&app, json!({}))
        .await
        .refuses(403, "no user here has this identity");
    let body = json!({"id_token": issuer.sign("ES256", json!({})), "invitation": invite(&app, "editor").await, "username": "ada"});
    let ada = client_from(&app, app.without_token().post("/v1/sessions", body).await);
    ada.get("/v1/domains/acme/memberships/ada")
        .await
        .has(json!({"role": "editor"}));
    ada.patch("/v1/users/ada", json!({"email": "ada@example.com"}))
        .await
        .is(200);
    issuer
        .sign_in(&app, json!({"email": "new@example.com"}))
        .await
        .has(json!({"username": "ada"}));
    issuer.sign_in(&app, json!({"sub": "s2"})).await.is(403);
    // The same subject from another issuer is a different identity.
    Issuer::of(&mut app)
        .await
        .sign_in(&app, json!({}))
        .await
        .is(403);
    app
}

#[tokio::test]
async fn an_identity_is_its_issuer_and_subject_and_never_its_email() {
    join_by_identity().await;
}

#[tokio::test]
async fn one_identity_cannot_create_two_users_concurrently() {
    let mut app = App::with_domain().await;
    let id_token = Issuer::of(&mut app).await.sign("ES256", json!({}));
    let first = json!({"id_token": id_token, "invitation": invite(&app, "editor").await, "username": "first"});
    let second = json!({"id_token": id_token, "invitation": invite(&app, "editor").await, "username": "second"});
    lost_races::collide_transactions(&app);
    let anonymous = app.without_token();
    let replies = tokio::join!(
        anonymous.post("/v1/sessions", first),
        anonymous.post("/v1/sessions", second)
    );
    lost_races::loser(replies).refuses(409, "this identity");
}

#[tokio::test]
async fn only_a_live_token_of_this_provider_for_this_client_counts() {
    let mut app = App::new().await;
    let issuer = Issuer::of(&mut app).await;
    let ada = app.user("ada").await;
    let bob = app.user("bob").await;
    let token = json!({"id_token": issuer.sign("ES256", json!({}))});
    ada.post("/v1/users/ada/identities", &token).await.is(204);
    bob.post("/v1/users/bob/identities", &token)
        .await
        .refuses(409, "another user");
    for changes in [
        json!({"aud": "other"}),
        json!({"aud": null}),
        json!({"aud": ["iot", "other"], "azp": "other"}),
        json!({"aud": ["iot", "other"]}),
        json!({"iss": "https://other.example.com"}),
        json!({"exp": 1_000_000_000}),
        json!({"exp": "never"}),
        json!({"nbf": 3_900_000_000_u32}),
        json!({"token_use": "access"}),
    ] {
        assert_eq!(
            issuer.sign_in(&app, changes.clone()).await.status,
            401,
            "{changes}"
        );
    }
    let forged = Issuer {
        url: issuer.url.clone(),
        key: new_key(),
    }
    .sign("ES256", json!({}));
    for token in ["none", "HS256", "RS256"]
        .map(|algorithm| issuer.sign(algorithm, json!({})))
        .into_iter()
        .chain([forged])
    {
        app.without_token()
            .post("/v1/sessions", json!({"id_token": token}))
            .await
            .is(401);
    }
    app.without_token()
        .post(
            "/v1/sessions",
            json!({"id_token": token["id_token"], "nonce": "mine"}),
        )
        .await
        .is(401);
    for changes in [
        json!({}),
        json!({"aud": ["iot"]}),
        json!({"aud": ["iot", "other"], "azp": "iot"}),
    ] {
        issuer.sign_in(&app, changes).await.is(201);
    }
    app.delete("/v1/users/ada").await.is(202);
    issuer.sign_in(&app, json!({})).await.is(403);
    bob.post("/v1/users/bob/identities", &token).await.is(204);
    bob.delete("/v1/users/bob/identities").await.is(204);
    issuer.sign_in(&app, json!({})).await.is(403);
}

#[tokio::test]
async fn an_identity_survives_a_script_s_overwrite_and_ends_with_a_reset() {
    let mut app = App::new().await;
    let issuer = Issuer::of(&mut app).await;
    let ada = app.user("ada").await;
    ada.post(
        "/v1/users/ada/identities",
        json!({"id_token": issuer.sign("ES256", json!({}))}),
    )
    .await
    .is(204);
    app.put_item("users", json!({"username": "ada"})).await;
    issuer.sign_in(&app, json!({})).await.is(201);

    let link = app.post("/v1/users/ada/reset-link", "").await.is(201);
    app.without_token()
        .post(
            "/v1/sessions",
            json!({"link": link["link"], "password": "a new password"}),
        )
        .await
        .is(201);
    issuer.sign_in(&app, json!({})).await.is(403);
}

#[tokio::test]
async fn a_client_secret_in_secrets_manager_is_needed_only_to_redeem_a_code() {
    let mut app = App::new().await;
    let issuer = Issuer::of(&mut app).await;
    let manager = SecretsManager::start("word").await;
    let provider =
        thingstead_users::Provider::with_secret(&issuer.url, "iot", Some(manager.setting()));
    app.restart();
    app.operator.router = app.router.clone().layer(Extension(provider.ok()));
    app.without_token()
        .get("/v1/sessions/options")
        .await
        .is(200);
    let body = json!({"code": "c", "code_verifier": "v", "redirect_uri": "http://localhost/"});
    app.without_token()
        .post("/v1/sessions", &body)
        .await
        .refuses(503, "a secret");
    app.without_token()
        .post("/v1/sessions", &body)
        .await
        .refuses(401, "refuses the code");
}
