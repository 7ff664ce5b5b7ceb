//! Entities over HTTP: `ETag`, `If-Match` and merge patches.

use axum::{
    Json,
    extract::FromRequestParts,
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use serde_json::Value;
use store::{Change, Entity, Error, Extra, Stored};

use crate::{
    JsonBody, Problem, Result,
    json_body::{read, reject_unknown_properties},
};

/// An entity with its `ETag`.
pub struct WithEtag<T>(pub StatusCode, pub Stored<T>);

impl<T> WithEtag<T> {
    pub fn ok(entity: Stored<T>) -> Self {
        Self(StatusCode::OK, entity)
    }

    pub fn created(entity: Stored<T>) -> Self {
        Self(StatusCode::CREATED, entity)
    }
}

impl<T: Entity> IntoResponse for WithEtag<T> {
    fn into_response(self) -> Response {
        (self.0, [(header::ETAG, self.1.etag())], Json(self.1)).into_response()
    }
}

/// The tags of `If-Match`. Empty if there is no such header.
pub struct IfMatch(Vec<String>);

impl IfMatch {
    pub fn check<T: Entity>(&self, current: Option<&Stored<T>>) -> Result<(), Error> {
        if self.0.is_empty() {
            Ok(())
        } else {
            self.check_optional_tag(current.map(Stored::etag))
        }
    }

    /// `None` is where there is nothing yet.
    pub fn check_optional_tag(&self, tag: Option<String>) -> Result<(), Error> {
        if self.0.is_empty() {
            Ok(())
        } else {
            self.check_tag(&tag.ok_or(Error::PreconditionFailed)?)
        }
    }

    pub fn check_tag(&self, tag: &str) -> Result<(), Error> {
        let is_listed = self
            .0
            .iter()
            .any(|given| given == "*" || given == tag.trim_matches('"'));
        if self.0.is_empty() || is_listed {
            Ok(())
        } else {
            Err(Error::PreconditionFailed)
        }
    }
}

impl<S: Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let lists = parts
            .headers
            .get_all(header::IF_MATCH)
            .iter()
            .map(|value| value.to_str().unwrap_or_default());
        // Proxies that compress a reply mark its tag as weak, and shells strip quotes.
        let tags = lists
            .flat_map(|list| list.split(','))
            .map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"'));
        Ok(Self(tags.map(str::to_owned).collect()))
    }
}

/// The change that a JSON merge patch (RFC 7396) asks for. It may repeat what it cannot change, so
/// that a reply can be edited and sent back. A caller who `sees_extra` may remove entries from that.
pub fn merge_patch<T: Entity>(
    mut document: JsonBody,
    if_match: IfMatch,
    sees_extra: bool,
) -> Result<impl Change<T>> {
    let mut changes = std::mem::take(document.object()?);
    let extra = changes.remove("extra");
    if extra.is_some() && !sees_extra {
        let detail = "only an admin or an operator may change `extra`".to_owned();
        return Err(Error::Forbidden {
            code: "forbidden",
            detail,
        }
        .into());
    }
    reject_unknown_properties::<T>(changes.clone())?;
    let changes = Value::Object(changes);
    Ok(move |old: &Stored<T>| {
        if_match.check(Some(old))?;
        let before = as_json(old)?;
        let mut after = before.clone();
        json_patch::merge(&mut after, &changes);
        if let Some(name) = T::IMMUTABLE_FIELDS
            .iter()
            .find(|name| before[**name] != after[**name])
        {
            return Err(Error::invalid(name, "this cannot be changed"));
        }
        let mut new: T = read(after)?;
        if let Some(extra) = &extra {
            *new.extra_mut() = removals(extra, &as_json(old.extra())?)?;
        }
        Ok(new)
    })
}

/// The value as a client reads it from a reply.
fn as_json(value: &impl serde::Serialize) -> Result<Value, Error> {
    let parsed = serde_json::to_string(value).and_then(|text| serde_json::from_str(&text));
    parsed.map_err(|error| Error::Storage(error.to_string()))
}

/// The entries that a patch of `extra` sets to null. It may only repeat the others as they are `shown`.
fn removals(patch: &Value, shown: &Value) -> Result<Extra, Error> {
    let refusal = || {
        Error::invalid(
            "extra",
            "this shows what other tools stored; set an entry to null to remove it",
        )
    };
    let mut removals = Extra::new();
    for (name, entry) in patch.as_object().ok_or_else(refusal)? {
        if entry.is_null() {
            removals.insert(name.clone(), series::Value::Null);
        } else if *entry != shown[name] {
            return Err(refusal());
        }
    }
    Ok(removals)
}
