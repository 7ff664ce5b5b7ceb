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
    json_body::{deserialize, reject_unknown_properties},
};

/// A JSON response with an entity and its `ETag` header.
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

/// Extracts the tags in the `If-Match` header. Without that header, every check passes.
#[derive(Default)]
pub struct IfMatch(Vec<String>);

impl IfMatch {
    /// Checks the header against an entity's tag. `current` is `None` if the entity does not exist.
    pub fn check<T: Entity>(&self, current: Option<&Stored<T>>) -> Result<(), Error> {
        if self.0.is_empty() {
            Ok(())
        } else {
            self.check_optional_tag(current.map(Stored::etag))
        }
    }

    /// Like [`Self::check_tag`], but `tag` is `None` if the resource does not exist. Any `If-Match`
    /// then fails.
    pub fn check_optional_tag(&self, tag: Option<String>) -> Result<(), Error> {
        if self.0.is_empty() {
            Ok(())
        } else {
            self.check_tag(&tag.ok_or(Error::PreconditionFailed)?)
        }
    }

    /// Fails with [`Error::PreconditionFailed`] if the header lists neither `tag` nor `*`.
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
        // Accept weak and unquoted tags: a proxy that compresses a reply marks its tag as weak, and
        // shells strip quotes.
        let tags = lists
            .flat_map(|list| list.split(','))
            .map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"'));
        Ok(Self(tags.map(str::to_owned).collect()))
    }
}

/// Turns a JSON merge patch (RFC 7396) into a change of an entity.
///
/// The patch may repeat immutable properties with their current values, so that a client can edit a
/// reply and send it back. A caller with `can_see_extra` may remove entries from `extra`.
pub fn merge_patch<T: Entity>(
    mut body: JsonBody,
    if_match: IfMatch,
    can_see_extra: bool,
) -> Result<impl Change<T>, Error> {
    let mut changes = std::mem::take(body.object()?);
    let extra = changes.remove("extra");
    if extra.is_some() && !can_see_extra {
        return Err(Error::forbidden(
            "only an admin or an operator may change `extra`",
        ));
    }
    reject_unknown_properties::<T>(&changes)?;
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
        let mut new: T = deserialize(after)?;
        if let Some(extra) = &extra {
            *new.extra_mut() = removals(extra, &as_json(old.extra())?)?;
        }
        Ok(new)
    })
}

/// The value as a client sees it after parsing a reply.
fn as_json(value: &impl serde::Serialize) -> Result<Value, Error> {
    let parsed = serde_json::to_string(value).and_then(|text| serde_json::from_str(&text));
    parsed.map_err(|error| Error::Storage(error.to_string()))
}

/// The entries of `extra` that the patch sets to null. Any other entry in the patch must equal the
/// value that is `shown`.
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
