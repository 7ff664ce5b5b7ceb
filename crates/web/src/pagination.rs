//! `limit` and `cursor`.

use axum::{
    extract::FromRequestParts,
    http::{Uri, request::Parts},
    response::Response,
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use store::{Error, Page, PageRequest};
use utoipa::IntoParams;

use crate::{Format, ListWriter, Problem, Query, Result};

const CHECKSUM_BYTES: usize = 6;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    /// The most items of one reply.
    #[param(minimum = 1)]
    limit: Option<i64>,
    /// The `next` of the reply before. The other parameters must stay the same.
    cursor: Option<String>,
}

/// A cursor holds only a position, never a domain or a thing, so a forged one reaches nothing new.
/// It is sealed with the request's path and query, so that a misplaced one is refused.
pub struct Pagination {
    uri: Uri,
    params: PageParams,
}

impl<S: Sync> FromRequestParts<S> for Pagination {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        Ok(Self {
            params: Query::from_request_parts(parts, state).await?.0,
            uri: parts.uri.clone(),
        })
    }
}

impl Pagination {
    pub fn limit(&self, default: usize, most: usize) -> Result<usize> {
        let limit = self
            .params
            .limit
            .map_or(Some(default), |limit| limit.try_into().ok());
        let refusal = || {
            Error::invalid(
                "limit",
                format!("this is from 1 to {most}; follow `next` for more"),
            )
            .into()
        };
        limit
            .filter(|limit| (1..=most).contains(limit))
            .ok_or_else(refusal)
    }

    /// A CSV or NDJSON body has no `next` to show that it was cut. So a caller who does not page gets all or nothing.
    pub fn wants_all(&self, format: Format) -> bool {
        format != Format::Json && self.params.limit.is_none() && self.params.cursor.is_none()
    }

    pub fn decode_cursor<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let open = |cursor: &String| {
            let bytes = URL_SAFE_NO_PAD.decode(cursor).ok()?;
            let (seal, position) = bytes.split_at_checked(CHECKSUM_BYTES)?;
            serde_json::from_slice(position)
                .ok()
                .filter(|_| seal == self.checksum(position))
        };
        self.params
            .cursor
            .as_ref()
            .map(|cursor| open(cursor).ok_or_else(invalid_cursor))
            .transpose()
    }

    pub fn encode_cursor(&self, position: &impl Serialize) -> String {
        let position = serde_json::to_vec(position).unwrap_or_default();
        URL_SAFE_NO_PAD.encode([self.checksum(&position), position].concat())
    }

    fn pairs(&self, without: &[&str]) -> Vec<(String, String)> {
        let pairs =
            form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes()).into_owned();
        pairs
            .filter(|(name, _)| !without.contains(&name.as_str()))
            .collect()
    }

    fn checksum(&self, position: &[u8]) -> Vec<u8> {
        let mut pairs = self.pairs(&["cursor", "limit", "format"]);
        pairs.sort();
        let path = percent_encoding::percent_decode_str(self.uri.path()).decode_utf8_lossy();
        let scope = serde_json::to_vec(&(path, pairs)).unwrap_or_default();
        Sha256::new()
            .chain_update(scope)
            .chain_update(position)
            .finalize()[..CHECKSUM_BYTES]
            .to_vec()
    }

    /// The value of the `Link` header that leads to `cursor`.
    pub(crate) fn link(&self, cursor: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(self.pairs(&["cursor"]))
            .append_pair("cursor", cursor);
        format!("<{}?{}>; rel=\"next\"", self.uri.path(), query.finish())
    }

    /// For a list of entities: 100 at a time, or up to 1,000.
    pub fn page_request(&self) -> Result<PageRequest> {
        let after = self.decode_cursor::<String>()?;
        if after
            .as_ref()
            .is_some_and(|after| !(1..=1_024).contains(&after.len()))
        {
            return Err(invalid_cursor());
        }
        Ok(PageRequest {
            limit: self.limit(100, 1_000)?,
            after,
        })
    }

    pub fn reply<T: Serialize>(&self, page: Page<T>) -> Response {
        let mut writer = ListWriter::new(Format::Json);
        let mut next = page.next;
        if let Some(unfit) = page
            .items
            .iter()
            .position(|listed| !writer.push(&listed.item))
        {
            next = Some(page.items[unfit.saturating_sub(1)].position.clone());
        }
        let warning = format!(
            "{} items are left out because their keys are not valid names",
            page.unreadable
        );
        writer.finish(
            self,
            next.as_ref(),
            &Vec::from_iter((page.unreadable > 0).then_some(warning)),
        )
    }
}

fn invalid_cursor() -> Problem {
    let detail = "this is not a `next` of this query; send it with the path and parameters that it came from";
    Error::malformed("cursor", detail).into()
}
