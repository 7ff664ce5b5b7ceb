//! Every way in which an operation can fail. `web` gives each its status.

use series::InputError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the token is unknown, revoked or expired; send a valid one as `Authorization: Bearer TOKEN`"
    )]
    Unauthenticated,
    #[error("{detail}")]
    Forbidden { code: &'static str, detail: String },
    /// Carries only the kind, so that a hidden domain and a missing one read the same.
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("{detail}")]
    Conflict { code: &'static str, detail: String },
    #[error("it has changed since the `If-Match` tag was read; read it again")]
    PreconditionFailed,
    /// Input that does not parse.
    #[error("{0}")]
    Malformed(InputError),
    /// Input that parses and is refused. Never empty.
    #[error("{}", describe(.0))]
    Invalid(Vec<InputError>),
    #[error("{0}")]
    TooLarge(String),
    /// A query that cannot be answered within one reply.
    #[error("{0}")]
    QueryTooLarge(String),
    #[error("{detail}")]
    RateLimited {
        detail: String,
        wait: jiff::SignedDuration,
    },
    /// Trying again may help.
    #[error("{0}")]
    Unavailable(String),
    #[error("storage failed: {0}")]
    Storage(String),
}

fn describe(flaws: &[InputError]) -> String {
    match flaws {
        [] => String::new(),
        [only] => only.to_string(),
        [first, rest @ ..] => format!("{first} (and {} more)", rest.len()),
    }
}

impl Error {
    pub fn invalid(field: &str, detail: impl ToString) -> Self {
        Self::Invalid(vec![InputError::for_field(field, detail)])
    }

    pub fn malformed(field: &str, detail: impl ToString) -> Self {
        Self::Malformed(InputError::for_field(field, detail))
    }

    pub fn forbidden(detail: impl ToString) -> Self {
        Self::Forbidden {
            code: "forbidden",
            detail: detail.to_string(),
        }
    }

    pub fn storage(cause: impl ToString) -> Self {
        Self::Storage(cause.to_string())
    }

    /// Whether the store is to blame, and not the request.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Storage(_))
    }

    /// Whether the embedded store has met a damaged page, which trying again does not cure. The store can say so
    /// only in the message of a DynamoDB error.
    pub fn is_store_damage(&self) -> bool {
        matches!(self, Self::Unavailable(detail) if detail.contains("the embedded store is damaged"))
    }
}
