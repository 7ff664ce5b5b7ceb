//! The error type of all operations. The `web` crate maps each variant to an HTTP status.

use series::InputError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. Clients see the message of every variant except [`Self::Storage`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the token is unknown, revoked or expired; send a valid one as `Authorization: Bearer TOKEN`"
    )]
    Unauthenticated,
    #[error("{detail}")]
    Forbidden { code: &'static str, detail: String },
    /// Holds only the kind of resource, so that a hidden domain and a missing domain give the same
    /// reply.
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("{detail}")]
    Conflict { code: &'static str, detail: String },
    #[error("the resource has changed since the `If-Match` tag was read; read it again")]
    PreconditionFailed,
    /// The input does not parse.
    #[error("{0}")]
    Malformed(InputError),
    /// The input parses, but breaks a rule. The list is never empty.
    #[error("{}", describe(.0))]
    Invalid(Vec<InputError>),
    /// The input exceeds a size limit.
    #[error("{0}")]
    TooLarge(String),
    /// A query needs more time, capacity units or space than one reply allows.
    #[error("{0}")]
    QueryTooLarge(String),
    #[error("{detail}")]
    RateLimited {
        detail: String,
        /// How long the client should wait before it retries.
        wait: jiff::SignedDuration,
    },
    /// A failure of the store or of another service, which a retry may fix.
    #[error("{0}")]
    Unavailable(String),
    /// An unexpected failure. The API logs the cause, and does not show it to the client.
    #[error("storage failed: {0}")]
    Storage(String),
}

fn describe(errors: &[InputError]) -> String {
    match errors {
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

    /// Whether the failure is on the server's side, and not a fault of the request.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unavailable(_) | Self::Storage(_))
    }

    /// Whether the embedded store has found a damaged page, which no retry can fix. The embedded
    /// store speaks DynamoDB's protocol, so only the error's message can carry this.
    pub fn is_store_damage(&self) -> bool {
        matches!(self, Self::Unavailable(detail) if detail.contains("the embedded store is damaged"))
    }
}
