//! Why a check failed, and what to do about it.

use super::reply::Reply;

/// Of a server's explanation.
const MAX_QUOTED_CHARS: usize = 300;
const CHECK_URL: &str =
    "Check that --url is the stack's output Url, or the address that `serve` prints";

/// By default, what a check that passed has to say.
pub type Outcome<T = String> = Result<T, Failure>;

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
        // A 409 can answer a request that was sent again after it had worked.
        matches!(self, Self::NoRoute | Self::Status(300..=408 | 410..=499))
    }

    /// Whether the same request may work a moment later.
    pub fn may_be_transient(self) -> bool {
        matches!(self, Self::NoAnswer | Self::Status(429 | 500..))
    }
}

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

    /// For a 2xx reply that Thingstead would not have given.
    pub fn unexpected(cause: &str) -> Self {
        let advice =
            format!("{CHECK_URL}, and that no proxy or cache in between changes the replies.");
        Self::new(Kind::WrongResult, cause, advice)
    }

    /// For a reply that is not 2xx.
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
        // A damaged store or a full disk, for which no advice about AWS holds.
        if explanation.contains("the embedded store") {
            let cause = format!("the server answered {status}: {explanation}");
            return Self::new(
                Kind::Status(status),
                cause,
                "The log of `serve` has the cause.",
            );
        }
        // Every reply of a function has this header, and the gateway's own replies have not.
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
        let speaker = if request_id.is_some() {
            format!("the {function} function")
        } else {
            "the gateway".to_owned()
        };
        Self::new(
            Kind::Status(status),
            format!("{speaker} answered {status}: {explanation}"),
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

/// The console function answers paths that no other has. Without it API Gateway does, or `sam local` in its own way.
fn is_unrouted(reply: &Reply) -> bool {
    match reply.status {
        404 => reply.json["code"] == "no_route" || reply.json["message"] == "Not Found",
        403 => reply.json["message"] == "Missing Authentication Token",
        _ => false,
    }
}
