//! Proofs of access as extractors.

use std::str::FromStr;

use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::{StatusCode, header, request::Parts},
};
use shared::{
    access::{Access, AnonymousAccess, Caller, Operator, Permission, RequestContext, UserAccess},
    models::Secret,
};
use store::{Error, Name};

use crate::{Problem, Result, middleware::request::RequestStore};

/// Checks the request's token, and yields the proof `P` or the refusal.
pub struct Auth<P>(pub P);

/// Checks a key that came in another place than `Authorization: Bearer`.
pub struct KeyAuth(RequestContext);

impl<S: Sync> FromRequestParts<S> for KeyAuth {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        context(parts).map(Self)
    }
}

impl KeyAuth {
    /// See [`Access::check_key`].
    pub async fn access<N: Permission>(
        &self,
        key: &Secret,
        domain: Option<&Name>,
    ) -> Result<Access<N>, Error> {
        Access::check_key(&self.0, key, domain).await
    }

    /// See [`Store::read_limit_message`].
    pub fn read_limit_message(&self) -> Option<String> {
        self.0.store().read_limit_message()
    }

    pub async fn caller(&self, key: &Secret) -> Result<Caller, Error> {
        Caller::authenticate(self.0.store(), key).await
    }
}

fn context(parts: &Parts) -> Result<RequestContext> {
    Ok(parts
        .extensions
        .get::<RequestStore>()
        .ok_or_else(Problem::internal)?
        .0
        .clone())
}

fn credentials(parts: &Parts) -> Result<(RequestContext, Secret)> {
    let context = context(parts)?;
    let mut headers = parts.headers.get_all(header::AUTHORIZATION).iter();
    let bearer = headers
        .next()
        .filter(|_| headers.next().is_none())
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
    else {
        let detail = "this needs a token, sent once as `Authorization: Bearer TOKEN`";
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "unauthenticated",
            detail,
        ));
    };
    Ok((
        context,
        Secret::parse(token.trim()).ok_or(Error::Unauthenticated)?,
    ))
}

async fn segment<T: FromStr<Err = String>>(parts: &mut Parts, name: &str) -> Result<Option<T>> {
    let segments = RawPathParams::from_request_parts(parts, &()).await;
    let segments = segments
        .map_err(|rejection| Error::Malformed(series::InputError::new(rejection.body_text())))?;
    let value = segments
        .iter()
        .find(|(key, _)| *key == name)
        .map(|(_, value)| value.parse());
    Ok(value
        .transpose()
        .map_err(|detail| Error::malformed(name, detail))?)
}

impl<S: Sync> FromRequestParts<S> for Auth<AnonymousAccess> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Ok(Self(AnonymousAccess::new(context(parts)?.store().clone())))
    }
}

impl<S: Sync> FromRequestParts<S> for Auth<Caller> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let (context, secret) = credentials(parts)?;
        Ok(Self(Caller::authenticate(context.store(), &secret).await?))
    }
}

impl<S: Sync> FromRequestParts<S> for Auth<Operator> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let (context, secret) = credentials(parts)?;
        Ok(Self(Operator::check(context.store(), &secret).await?))
    }
}

impl<S: Sync> FromRequestParts<S> for Auth<UserAccess> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let (context, secret) = credentials(parts)?;
        let username = segment(parts, "username")
            .await?
            .ok_or_else(Problem::internal)?;
        Ok(Self(
            UserAccess::check(context.store(), &secret, username).await?,
        ))
    }
}

impl<S: Sync, N: Permission> FromRequestParts<S> for Auth<Access<N>> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let (context, secret) = credentials(parts)?;
        let domain = segment(parts, "domain")
            .await?
            .ok_or_else(Problem::internal)?;
        let thing = segment(parts, "thing").await?;
        Ok(Self(
            Access::check(&context, &secret, &domain, thing.as_ref()).await?,
        ))
    }
}
