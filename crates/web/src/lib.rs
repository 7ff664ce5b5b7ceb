//! What the HTTP functions share: extractors, error replies, pagination, middleware, and the
//! adapter for API Gateway.

mod auth;
mod body;
mod entity;
mod format;
pub mod gateway;
mod json_body;
pub mod lambda;
mod link;
mod list;
mod media_type;
mod middleware;
mod named;
pub mod openapi;
mod pagination;
mod params;
mod problem;
mod serde_error;

pub use auth::{Auth, KeyAuth, OtherDomain};
pub use body::{Body, LinesBody, MAX_BODY_BYTES, RefusedBody};
pub use entity::{IfMatch, WithEtag, merge_patch};
pub use format::Format;
pub use json_body::JsonBody;
pub use link::{ConsoleLink, console_url};
pub use list::{List, ListWriter, whole_reply};
pub use middleware::request::with_request_middleware;
pub use middleware::server::{Cors, with_server_middleware};
pub use named::{NamePath, put_status, reply_with_etag};
pub use pagination::{PageParams, Pagination};
pub use params::{DomainPath, Path, Query, ThingPath, TimeParams, TokenPath, UserPath};
pub use problem::{ErrorEntry, MAX_ERRORS, Problem, RefusalReason, Result};
