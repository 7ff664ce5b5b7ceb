//! The query parameters `limit` and `cursor`, and the encoding of cursors.

use axum::{
    extract::FromRequestParts,
    http::{Uri, request::Parts},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use store::{Error, PageRequest};
use utoipa::IntoParams;

use crate::{Format, Problem, Query, Result};

const CHECKSUM_BYTES: usize = 6;
/// DynamoDB's limit for a sort key.
const MAX_POSITION_BYTES: usize = 1_024;

/// The query parameters of a paginated operation.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct PageParams {
    /// The maximum number of items in the reply.
    #[param(minimum = 1)]
    limit: Option<i64>,
    /// The `next` value of the previous reply. All other parameters except `limit` and `format`
    /// must stay the same.
    cursor: Option<String>,
}

/// Extracts `limit` and `cursor`, and makes the cursor of the next page.
///
/// A cursor holds only a position within the list that the request names, so a forged cursor gives
/// no access to other data. It includes a checksum of the path and the query, so that a cursor from
/// a different request is refused.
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
    /// The requested page size, or `default` if the request has none. Fails unless it is from 1 to
    /// `max`.
    pub fn limit(&self, default: usize, max: usize) -> Result<usize> {
        let limit = self.params.limit.map_or(Ok(default), usize::try_from);
        match limit {
            Ok(limit) if (1..=max).contains(&limit) => Ok(limit),
            _ => {
                let detail = format!("this is from 1 to {max}; follow `next` for more");
                Err(Error::invalid("limit", detail).into())
            }
        }
    }

    /// Whether the client must get all rows or an error. A CSV or NDJSON body has no `next` to show
    /// that it is incomplete, so a client that sent neither `limit` nor `cursor` would miss rows
    /// without noticing.
    pub fn wants_all(&self, format: Format) -> bool {
        format != Format::Json && self.params.limit.is_none() && self.params.cursor.is_none()
    }

    /// The position in the request's cursor, or `None` for the first page.
    pub fn decode_cursor<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let decode = |cursor: &String| {
            let bytes = URL_SAFE_NO_PAD.decode(cursor).ok()?;
            let (checksum, position) = bytes.split_at_checked(CHECKSUM_BYTES)?;
            serde_json::from_slice(position)
                .ok()
                .filter(|_| checksum == self.checksum(position))
        };
        self.params
            .cursor
            .as_ref()
            .map(|cursor| decode(cursor).ok_or_else(invalid_cursor))
            .transpose()
    }

    /// Makes a cursor that is valid only with this request's path and query.
    pub fn encode_cursor(&self, position: &impl Serialize) -> String {
        let position = serde_json::to_vec(position).unwrap_or_default();
        URL_SAFE_NO_PAD.encode([self.checksum(&position), position].concat())
    }

    fn query_pairs_without(&self, excluded: &[&str]) -> Vec<(String, String)> {
        let pairs =
            form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes()).into_owned();
        pairs
            .filter(|(name, _)| !excluded.contains(&name.as_str()))
            .collect()
    }

    fn checksum(&self, position: &[u8]) -> Vec<u8> {
        let mut pairs = self.query_pairs_without(&["cursor", "limit", "format"]);
        pairs.sort();
        let path = percent_encoding::percent_decode_str(self.uri.path()).decode_utf8_lossy();
        let scope = serde_json::to_vec(&(path, pairs)).unwrap_or_default();
        Sha256::new()
            .chain_update(scope)
            .chain_update(position)
            .finalize()[..CHECKSUM_BYTES]
            .to_vec()
    }

    /// The value of the `Link` header that points to the page at `cursor`.
    pub(crate) fn link(&self, cursor: &str) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(self.query_pairs_without(&["cursor"]))
            .append_pair("cursor", cursor);
        format!("<{}?{}>; rel=\"next\"", self.uri.path(), query.finish())
    }

    /// The page to read from a list of entities or records: 100 items by default, and at most
    /// 1,000.
    pub fn page_request(&self) -> Result<PageRequest> {
        let after = self.decode_cursor::<String>()?;
        if after
            .as_ref()
            .is_some_and(|after| !(1..=MAX_POSITION_BYTES).contains(&after.len()))
        {
            return Err(invalid_cursor());
        }
        Ok(PageRequest {
            limit: self.limit(100, 1_000)?,
            after,
        })
    }
}

fn invalid_cursor() -> Problem {
    let detail = "this is not a `next` of this query; send it with the path and parameters that it came from";
    Error::malformed("cursor", detail).into()
}
