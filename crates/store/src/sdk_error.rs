//! Converts the SDK's errors to [`Error`], and separates temporary failures from permanent ones.

use aws_sdk_dynamodb::error::{BuildError, ProvideErrorMetadata, SdkError};
use series::InputError;

use crate::{
    Error,
    throttle::{THROTTLED, is_throttling},
};

impl<E: ProvideErrorMetadata + std::error::Error + 'static> From<SdkError<E>> for Error {
    fn from(error: SdkError<E>) -> Self {
        // Join the messages, because `Debug` would put the raw response and its items into the log.
        let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
            error.source()
        });
        let cause = chain
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": ");
        let server_failed = error
            .raw_response()
            .is_none_or(|response| !response.status().is_client_error());
        let detail = match error.code().unwrap_or_default() {
            code if is_throttling(Some(code)) => THROTTLED,
            "TransactionInProgressException" | "TransactionConflictException" => {
                "DynamoDB is still applying a change; try again"
            }
            "ResourceNotFoundException" => "a table is missing or not ready; see the log",
            "ValidationException"
                if cause.contains("size") && cause.contains("exceeded the maximum") =>
            {
                return Self::Invalid(vec![InputError::new(
                    "the item would outgrow DynamoDB's 400 KB",
                )]);
            }
            // Pass the embedded store's message on: it names a damaged file or a full disk, and
            // says what to do.
            "InternalServerError" if cause.contains("the embedded store") => {
                error.message().unwrap_or_default()
            }
            _ if server_failed && !matches!(error, SdkError::ConstructionFailure(_)) => {
                "DynamoDB failed or did not answer in time; try again"
            }
            _ => return Self::Storage(cause),
        };
        tracing::warn!(cause, "a call to DynamoDB failed");
        Self::Unavailable(detail.into())
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Self::storage(error)
    }
}
