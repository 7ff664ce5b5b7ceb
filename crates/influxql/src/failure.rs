//! Why a statement has no result.

/// The error of running a statement.
pub enum Failure {
    /// The statement is unsupported or too large. The text explains this to the user.
    Refused(String),
    Store(store::Error),
}

impl From<String> for Failure {
    fn from(cause: String) -> Self {
        Self::Refused(cause)
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        Self::Store(error)
    }
}

/// The error for a query that exceeds a limit of one request. Results are never truncated.
pub fn too_large(cause: &str) -> Failure {
    Failure::Refused(format!(
        "{cause}; ask for a shorter time range, a longer interval in GROUP BY time(), or fewer series or fields"
    ))
}
