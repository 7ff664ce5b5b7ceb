//! Verifies the signature and the claims of an ID token.

use std::time::Duration;

use axum::http::StatusCode;
use jsonwebtoken::{Algorithm, Validation};
use serde::Deserialize;
use signin::identities::OidcIdentity;
use web::{Problem, Result};

use super::client::{METADATA_TTL, ProviderClient};

/// When a token fails verification, the provider may have rotated its keys. The keys are then
/// fetched again, but at most this often.
const MIN_REFETCH_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
struct Claims {
    sub: String,
    nonce: Option<String>,
    /// One audience or a list of audiences.
    aud: serde_json::Value,
    /// The "authorized party": the client that the token was issued to.
    azp: Option<String>,
    /// Amazon Cognito tells ID tokens from access tokens with this claim.
    token_use: Option<String>,
}

impl Claims {
    /// Any of a token's audiences could present the token here. So a token that has other
    /// audiences must name this client as its authorized party.
    fn is_issued_to(&self, client_id: &str) -> bool {
        match (&self.azp, self.aud.as_array()) {
            (Some(party), _) => party == client_id,
            (None, Some(audiences)) => audiences.iter().all(|audience| *audience == client_id),
            (None, None) => true,
        }
    }

    /// The checks that [`Validation`] does not make.
    fn are_acceptable(&self, client_id: &str, expected_nonce: Option<&str>) -> bool {
        let is_id_token = self.token_use.as_deref().is_none_or(|kind| kind == "id");
        let nonce_matches = expected_nonce.is_none() || expected_nonce == self.nonce.as_deref();
        self.is_issued_to(client_id) && is_id_token && !self.sub.is_empty() && nonce_matches
    }
}

/// Returns the identity in the token. This blocks if the provider's keys have to be fetched.
pub fn verify(
    client: &ProviderClient,
    token: &str,
    expected_nonce: Option<&str>,
) -> Result<OidcIdentity> {
    let validation = validation_rules(client, token)?;
    for max_age in [METADATA_TTL, MIN_REFETCH_INTERVAL] {
        let metadata = client.metadata(max_age)?;
        let verified = metadata
            .keys
            .iter()
            .find_map(|key| jsonwebtoken::decode::<Claims>(token, key, &validation).ok());
        if let Some(verified) = verified
            && verified
                .claims
                .are_acceptable(&client.client_id, expected_nonce)
        {
            return Ok(OidcIdentity {
                issuer: client.issuer.clone(),
                subject: verified.claims.sub,
            });
        }
    }
    Err(sign_in_again(
        "the ID token is expired, or was not issued by this provider for this client and this sign-in",
    ))
}

fn validation_rules(client: &ProviderClient, token: &str) -> Result<Validation> {
    let algorithm = jsonwebtoken::decode_header(token)
        .ok()
        .map(|header| header.alg)
        .filter(|algorithm| matches!(algorithm, Algorithm::RS256 | Algorithm::ES256))
        .ok_or_else(|| sign_in_again("this is no ID token signed with RS256 or ES256"))?;
    let mut validation = Validation::new(algorithm);
    validation.set_issuer(&[&client.issuer]);
    validation.set_audience(&[&client.client_id]);
    validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
    validation.validate_nbf = true;
    Ok(validation)
}

/// The 401 reply for credentials that do not prove an identity.
pub fn sign_in_again(reason: &str) -> Problem {
    let detail = format!("{reason}; sign in again");
    Problem::new(StatusCode::UNAUTHORIZED, "unauthenticated", detail)
}
