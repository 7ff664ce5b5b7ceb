//! Why a check failed, and what to do about it.

use super::reply::Reply;

/// How much of a server's error message is quoted.
const MAX_QUOTED_CHARS: usize = 300;
const CHECK_URL: &str =
    "Check that --url is the stack's output Url, or the address that `serve` prints";

/// The result of a check or of one of its steps. By default, the value is the text to print for a
/// passed check.
pub type Outcome<T = String> = Result<T, Failure>;

/// The way in which a request failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    NoAnswer,
    /// No function serves the path.
    NoRoute,
    Status(u16),
    /// The request succeeded, with the wrong result.
    WrongResult,
    Interrupted,
}

impl Kind {
    /// Whether a request that failed in this way certainly had no effect.
    pub fn changed_nothing(self) -> bool {
        // 409 is excluded, because it can be the reply to a retry of a request that had succeeded.
        matches!(self, Self::NoRoute | Self::Status(300..=408 | 410..=499))
    }

    /// Whether the same request may work a moment later.
    pub fn may_be_transient(self) -> bool {
        matches!(self, Self::NoAnswer | Self::Status(429 | 500..))
    }
}

/// A failed check, with the cause and the advice to print.
pub struct Failure {
    pub kind: Kind,
    pub cause: String,
    pub advice: String,
}

impl Failure {
    pub fn new(kind: Kind, cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            advice: advice.into(),
        }
    }

    pub fn no_answer(url: &str, cause: &ureq::Error) -> Self {
        Self::new(
            Kind::NoAnswer,
            format!("no answer from {url}: {cause}"),
            format!("{CHECK_URL}."),
        )
    }

    /// The failure for a 2xx reply that Thingstead would not have given.
    pub fn unexpected(cause: &str) -> Self {
        let advice =
            format!("{CHECK_URL}, and that no proxy or cache in between changes the replies.");
        Self::new(Kind::WrongResult, cause, advice)
    }

    /// The failure for a reply that is not 2xx. `function` is the function that serves the
    /// request's path.
    pub fn of_reply(function: &str, reply: &Reply) -> Self {
        let status = reply.status;
        if is_unrouted(reply) {
            let cause = format!("no route leads to the {function} function");
            return Self::new(
                Kind::NoRoute,
                cause,
                format!("{CHECK_URL}, and that `sam deploy` succeeded."),
            );
        }
        let explanation = ["detail", "error", "message"]
            .iter()
            .find_map(|name| reply.json[name].as_str());
        let explanation = String::from_iter(
            explanation
                .unwrap_or("no explanation")
                .chars()
                .take(MAX_QUOTED_CHARS),
        );
        // The embedded store is damaged or its disk is full, so advice about AWS does not apply.
        if explanation.contains("the embedded store") {
            let cause = format!("the server answered {status}: {explanation}");
            return Self::new(
                Kind::Status(status),
                cause,
                "The log of `serve` has the cause.",
            );
        }
        // Every reply from a function has this header. The gateway's own replies do not.
        let request_id = reply.header("x-request-id");
        let log = format!("the {function} function's log");
        let advice = match (status, request_id) {
            (401, Some(_)) => "Use the token that `thingstead init` prints for this stack, or for `serve` the one in \
                               its data folder's admin-token."
                .to_owned(),
            (403, Some(_)) => "Use an operator's token, such as the one that `thingstead init` prints.".to_owned(),
            (429 | 503, Some(id)) => {
                format!("Look for request {id} in {log}, and check that the tables exist and have capacity.")
            }
            (429 | 503, None) => format!("Check Lambda's concurrency quota and ThrottleRate, and read {log}."),
            (500.., Some(id)) => format!("Look for request {id} in {log}: a permission may be missing."),
            (500.., None) => format!("Read {log}, and check that it was built for the stack's Architecture."),
            (_, Some(_)) => "Check that this program and the server are of the same version.".to_owned(),
            (_, None) => format!("{CHECK_URL}, and that no proxy or firewall refuses the request."),
        };
        let responder = if request_id.is_some() {
            format!("the {function} function")
        } else {
            "the gateway".to_owned()
        };
        Self::new(
            Kind::Status(status),
            format!("{responder} answered {status}: {explanation}"),
            advice,
        )
    }

    pub fn with_advice(self, advice: &str) -> Self {
        Self {
            advice: advice.to_owned(),
            ..self
        }
    }
}

/// Whether the reply says that no function serves the path. Such a reply comes from the console
/// function, or in a stack without a console from API Gateway (404) or `sam local` (403).
fn is_unrouted(reply: &Reply) -> bool {
    match reply.status {
        404 => reply.json["code"] == "no_route" || reply.json["message"] == "Not Found",
        403 => reply.json["message"] == "Missing Authentication Token",
        _ => false,
    }
}
