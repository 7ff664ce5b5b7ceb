//! Extractors that authenticate a request and check its permissions.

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

use crate::{Problem, Result, middleware::request::ContextExtension};

/// Checks the request's bearer token, and extracts `P`, a value that proves what the caller may do.
/// For example, `Auth<Access<N>>` proves the permission `N` in the domain that the path names. If
/// the check fails, the handler does not run.
pub struct Auth<P>(pub P);

/// Lets a handler check a key that its protocol sends somewhere other than `Authorization: Bearer`.
pub struct KeyAuth(RequestContext);

impl<S: Sync> FromRequestParts<S> for KeyAuth {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        context(parts).map(Self)
    }
}

impl KeyAuth {
    /// Checks that the key has the permission `N`. See [`Access::check_key`].
    pub async fn access<N: Permission>(
        &self,
        key: &Secret,
        domain: Option<&Name>,
    ) -> Result<Access<N>, Error> {
        Access::check_key(&self.0, key, domain).await
    }

    /// See [`store::Store::read_limit_message`].
    pub fn read_limit_message(&self) -> Option<String> {
        self.0.store().read_limit_message()
    }

    /// Authenticates the key, without checking any permission.
    pub async fn caller(&self, key: &Secret) -> Result<Caller, Error> {
        Caller::authenticate(self.0.store(), key).await
    }
}

/// Lets a handler check the request's token for a domain besides the one in its path.
pub struct OtherDomain(RequestContext, Secret);

impl<S: Sync> FromRequestParts<S> for OtherDomain {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let (context, secret) = credentials(parts)?;
        Ok(Self(context, secret))
    }
}

impl OtherDomain {
    /// A domain that the caller does not belong to is refused as if it did not exist.
    pub async fn access<N: Permission>(&self, domain: &Name) -> Result<Access<N>, Error> {
        Access::check(&self.0, &self.1, domain, None).await
    }

    /// Whether the caller has the permission `N` in the domain.
    pub async fn allows<N: Permission>(&self, domain: &Name) -> Result<bool, Error> {
        match self.access::<N>(domain).await {
            Ok(_) => Ok(true),
            Err(Error::NotFound(_) | Error::Forbidden { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn context(parts: &Parts) -> Result<RequestContext> {
    let ContextExtension(context) = parts.extensions.get().ok_or_else(Problem::internal)?;
    Ok(context.clone())
}

/// The token in `Authorization: Bearer TOKEN`. Returns `None` unless the request has exactly one
/// `Authorization` header.
fn bearer_token(parts: &Parts) -> Option<&str> {
    let mut values = parts.headers.get_all(header::AUTHORIZATION).iter();
    let value = values.next()?;
    if values.next().is_some() {
        return None;
    }
    let (scheme, token) = value.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn credentials(parts: &Parts) -> Result<(RequestContext, Secret)> {
    let context = context(parts)?;
    let token = bearer_token(parts).ok_or_else(|| {
        let detail = "this needs a token, sent once as `Authorization: Bearer TOKEN`";
        Problem::new(StatusCode::UNAUTHORIZED, "unauthenticated", detail)
    })?;
    let secret = Secret::parse(token).ok_or(Error::Unauthenticated)?;
    Ok((context, secret))
}

/// Parses a parameter of the path. Returns `None` if the route has no parameter of that name.
async fn path_parameter<T: FromStr<Err = String>>(
    parts: &mut Parts,
    name: &str,
) -> Result<Option<T>> {
    let parameters = RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|rejection| Error::Malformed(series::InputError::new(rejection.body_text())))?;
    let Some((_, value)) = parameters.iter().find(|(key, _)| *key == name) else {
        return Ok(None);
    };
    let parsed = value
        .parse()
        .map_err(|detail| Error::malformed(name, detail))?;
    Ok(Some(parsed))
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
        let username = path_parameter(parts, "username")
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
        let domain = path_parameter(parts, "domain")
            .await?
            .ok_or_else(Problem::internal)?;
        let thing = path_parameter(parts, "thing").await?;
        Ok(Self(
            Access::check(&context, &secret, &domain, thing.as_ref()).await?,
        ))
    }
}
