//! `thingstead doctor`, behind a gateway that breaks one thing at a time.
//!
//! The worker runs before each request, so no result depends on how long anything takes.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Json,
    body::to_bytes,
    extract::{Request, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use tower::ServiceExt;

use crate::{serve::program, support::*};

const CHECKS: usize = 16;
/// How far the server's clock moves with each request.
const STEP_SECONDS: i64 = 15;

/// One way in which the stack is broken. A pair of strings selects requests by their method and by
/// the end of their path.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    NoStream,
    NoTick,
    /// The selected requests get the gateway's reply for a function that does not start.
    Crash(&'static str, &'static str),
    /// As `Crash`, but only for the first two selected requests.
    BriefCrash(&'static str, &'static str),
    /// A cache or another site answers the selected requests with 200.
    Impostor(&'static str, &'static str),
    /// The stack has no route for paths that contain this text.
    Unrouted(&'static str),
    /// Request bodies of this content type are decoded as UTF-8.
    AsText(&'static str),
    /// Compressed replies are decoded as UTF-8.
    RepliesAsText,
    /// The domain is created, and the reply is lost.
    LostReply,
    NoCapacityHeader,
    /// `/health` answers 503 with this explanation, and no request id.
    Unavailable(&'static str),
}

/// An installation behind a gateway that injects `faults`.
struct Stack {
    app: App,
    faults: Vec<Fault>,
    url: String,
    brief_crashes: AtomicUsize,
}

async fn gateway(State(stack): State<Arc<Stack>>, request: Request) -> Response {
    let has = |fault| stack.faults.contains(&fault);
    stack.app.advance(STEP_SECONDS);
    if !has(Fault::NoStream) {
        stack.app.drain_stream().await;
    }
    if !has(Fault::NoTick) {
        stack.app.tick().await;
    }
    let (mut parts, body) = request.into_parts();
    let mut body = to_bytes(body, usize::MAX).await.unwrap();
    let target = parts.uri.to_string();
    let is_targeted = |method: &str, end: &str| {
        parts.method == method && (end.is_empty() || target.ends_with(end))
    };
    let error = |status: StatusCode| {
        (status, Json(json!({"message": status.canonical_reason()}))).into_response()
    };
    for fault in &stack.faults {
        match *fault {
            Fault::Crash(method, end) if is_targeted(method, end) => {
                return error(StatusCode::INTERNAL_SERVER_ERROR);
            }
            Fault::BriefCrash(method, end)
                if is_targeted(method, end)
                    && stack.brief_crashes.fetch_add(1, Ordering::Relaxed) < 2 =>
            {
                return error(StatusCode::INTERNAL_SERVER_ERROR);
            }
            Fault::Impostor(method, end) if is_targeted(method, end) => {
                return Json(json!({"items": []})).into_response();
            }
            Fault::Unavailable(detail) if target == "/health" => {
                return (
                    StatusCode::SERVICE_UNAVAILABLE,
                    Json(json!({"detail": detail})),
                )
                    .into_response();
            }
            Fault::Unrouted("/") if target == "/" => return error(StatusCode::NOT_FOUND),
            Fault::Unrouted(part) if part != "/" && target.contains(part) => {
                return stack
                    .app
                    .router
                    .clone()
                    .oneshot(Request::get("/nothing").body(String::new()).unwrap())
                    .await
                    .unwrap();
            }
            Fault::AsText(kind)
                if parts
                    .headers
                    .get("content-type")
                    .is_some_and(|sent| sent == kind) =>
            {
                body = String::from_utf8_lossy(&body).into_owned().into();
            }
            _ => {}
        }
    }
    let creates_domain = parts.method == Method::POST && target == "/v1/domains";
    parts.headers.remove("content-length");
    let response = stack
        .app
        .router
        .clone()
        .oneshot(Request::from_parts(parts, axum::body::Body::from(body)))
        .await;
    let (mut parts, body) = response.unwrap().into_parts();
    let mut body = to_bytes(body, usize::MAX).await.unwrap();
    if has(Fault::LostReply) && creates_domain {
        return error(StatusCode::GATEWAY_TIMEOUT);
    }
    if has(Fault::RepliesAsText) && parts.headers.contains_key("content-encoding") {
        body = String::from_utf8_lossy(&body).into_owned().into();
    }
    if has(Fault::NoCapacityHeader) {
        parts.headers.remove("x-capacity");
    }
    Response::from_parts(parts, body.into())
}

/// The result of running `doctor`.
struct Findings {
    /// For each check, the first word of its line and the whole line.
    lines: BTreeMap<String, (String, String)>,
    succeeded: bool,
}

impl Findings {
    async fn of(mut command: Command) -> Self {
        let output = tokio::task::spawn_blocking(move || command.output().unwrap())
            .await
            .unwrap();
        Self::parse(
            &String::from_utf8(output.stdout).unwrap(),
            output.status.success(),
        )
    }

    fn parse(printed: &str, succeeded: bool) -> Self {
        let mut lines = BTreeMap::new();
        for line in printed.lines() {
            let words = Vec::from_iter(line.split_whitespace());
            let earlier = lines.insert(words[1].to_owned(), (words[0].to_owned(), line.to_owned()));
            assert_eq!(earlier, None, "{printed}");
        }
        Self { lines, succeeded }
    }

    /// The checks whose lines start with `word`, in alphabetical order.
    fn marked(&self, word: &str) -> Vec<&str> {
        self.lines
            .iter()
            .filter(|(_, (first, _))| first == word)
            .map(|(check, _)| check.as_str())
            .collect()
    }

    #[track_caller]
    fn fails_only(&self, check: &str, advice: &str) {
        assert_eq!(self.marked("FAIL"), [check], "{:#?}", self.lines);
        assert!(
            self.lines[check].1.contains(advice),
            "{advice:?} in {:#?}",
            self.lines
        );
        assert!(!self.succeeded);
    }
}

impl Stack {
    async fn with(faults: &[Fault]) -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let stack = Arc::new(Self {
            app: App::new().await,
            faults: faults.to_vec(),
            url,
            brief_crashes: AtomicUsize::new(0),
        });
        let router = axum::Router::new()
            .fallback(gateway)
            .with_state(stack.clone());
        tokio::spawn(async { axum::serve(listener, router).await });
        stack
    }

    fn command(&self, token: &str, wait: &str) -> Command {
        program(&[
            "doctor", "--url", &self.url, "--token", token, "--wait", wait,
        ])
    }

    async fn run_doctor(&self) -> Findings {
        Findings::of(self.command(self.app.token.as_ref().unwrap(), "0")).await
    }

    async fn live_domains(&self) -> Vec<Value> {
        self.app.all("/v1/domains").await
    }
}

/// Asserts that each fault fails only the given check, with the given advice, and that `doctor`
/// leaves no domain behind.
async fn assert_each_fails_one_check(cases: &[(Fault, &str, &str)]) {
    for (fault, check, advice) in cases {
        let stack = Stack::with(&[*fault]).await;
        stack.run_doctor().await.fails_only(check, advice);
        assert_eq!(stack.live_domains().await.len(), 0, "{check}");
    }
}

#[tokio::test]
async fn a_healthy_stack_passes_and_doctor_leaves_no_data() {
    let stack = Stack::with(&[]).await;
    let findings = stack.run_doctor().await;
    assert!(
        findings.succeeded && findings.marked("ok").len() == CHECKS,
        "{:#?}",
        findings.lines
    );
    let records = stack.app.items("records").await;
    assert!(
        records
            .iter()
            .all(|record| !format!("{record:?}").contains("channel#"))
    );
    stack.app.run_worker().await;
    for _ in 0..3 {
        stack.app.advance(60);
        stack.app.tick().await;
    }
    for table in [
        "domains",
        "things",
        "memberships",
        "metrics",
        "digests",
        "records",
    ] {
        let left = stack.app.items(table).await;
        assert!(
            !format!("{left:?}").contains("doctor-"),
            "{table}: {left:?}"
        );
    }
}

#[tokio::test]
async fn a_function_that_does_not_start_fails_its_check() {
    let advice = "Architecture";
    assert_each_fails_one_check(&[
        (Fault::Crash("GET", "/health"), "metrics", advice),
        (Fault::Crash("GET", "/openapi.json"), "console", advice),
        (Fault::Crash("GET", "/v1/me"), "users", advice),
        (Fault::Crash("POST", "/v1/domains"), "domains", advice),
        (Fault::Crash("GET", "/memberships"), "memberships", advice),
        (Fault::Crash("POST", "?keys=true"), "things", advice),
        (Fault::Crash("PUT", "/rules/silent"), "alerts", advice),
        (Fault::Crash("GET", "/widgets/things"), "portal", advice),
        (Fault::Crash("GET", "MEASUREMENTS"), "adapters", advice),
    ])
    .await;
}

#[tokio::test]
async fn a_wrong_answer_or_a_missing_route_fails_its_check() {
    assert_each_fails_one_check(&[
        (
            Fault::Impostor("GET", "/health"),
            "metrics",
            "not answered by Thingstead",
        ),
        (Fault::Unrouted("/memberships"), "memberships", "sam deploy"),
        (
            Fault::Impostor("POST", "/plain/metrics"),
            "reading",
            "not the one that was written",
        ),
        (Fault::LostReply, "domains", "504"),
    ])
    .await;
}

#[tokio::test]
async fn the_advice_on_a_503_depends_on_its_cause() {
    tokio::join!(
        assert_each_fails_one_check(&[(
            Fault::Unavailable("Service Unavailable"),
            "metrics",
            "concurrency quota"
        )]),
        assert_each_fails_one_check(&[(
            Fault::Unavailable("the embedded store is damaged"),
            "metrics",
            "The log of `serve`"
        )]),
    );
}

#[tokio::test]
async fn a_gateway_that_damages_binary_bodies_is_detected() {
    let advice = "treats binary bodies as text";
    assert_each_fails_one_check(&[
        (Fault::AsText("application/octet-stream"), "gzip", advice),
        (Fault::RepliesAsText, "gzip", advice),
        (Fault::AsText("application/csv"), "encoding", advice),
    ])
    .await;
}

#[tokio::test]
async fn failures_of_the_stream_the_tick_and_the_rule_are_distinguished() {
    assert_each_fails_one_check(&[
        (Fault::NoTick, "tick", "EventBridge"),
        (Fault::Impostor("GET", "?rule=warm"), "rule", "no alert"),
        (Fault::NoCapacityHeader, "stream", "X-Capacity"),
    ])
    .await;
    for (faults, failed) in [
        (&[Fault::NoStream][..], &["rule", "stream"][..]),
        (
            &[Fault::NoStream, Fault::NoTick],
            &["rule", "stream", "tick"],
        ),
    ] {
        let findings = Stack::with(faults).await.run_doctor().await;
        assert_eq!(findings.marked("FAIL"), failed, "{:#?}", findings.lines);
    }
}

#[tokio::test]
async fn a_poll_that_fails_briefly_is_repeated_and_one_that_keeps_failing_is_reported() {
    let findings = Stack::with(&[Fault::BriefCrash("GET", "/latest")])
        .await
        .run_doctor()
        .await;
    assert!(
        findings.succeeded && findings.marked("ok").len() == CHECKS,
        "{:#?}",
        findings.lines
    );
    assert_each_fails_one_check(&[(Fault::Crash("GET", "/latest"), "stream", "answered 500")])
        .await;
}

#[tokio::test]
async fn functions_that_are_switched_off_are_no_failure_and_the_worker_is_still_checked() {
    let switches = [
        Fault::Unrouted("/"),
        Fault::Unrouted("/rules"),
        Fault::Unrouted("/alerts"),
        Fault::Unrouted("/query"),
        Fault::Unrouted("/dashboards"),
    ];
    let findings = Stack::with(&switches).await.run_doctor().await;
    assert_eq!(
        findings.marked("off"),
        ["adapters", "alerts", "console", "portal", "rule"]
    );
    assert!(
        findings.succeeded && findings.marked("ok").len() == CHECKS - 5,
        "{:#?}",
        findings.lines
    );
    for (fault, check, advice) in [
        (Fault::NoStream, "stream", "trigger"),
        (Fault::NoTick, "tick", "schedule"),
    ] {
        Stack::with(&[&switches[..], &[fault]].concat())
            .await
            .run_doctor()
            .await
            .fails_only(check, advice);
    }
}

#[tokio::test]
async fn a_wrong_token_or_address_stops_doctor_before_it_creates_anything() {
    let stack = Stack::with(&[]).await;
    let ordinary = stack.app.user("ada").await.token.unwrap();
    for token in ["tsu_unknown", &ordinary] {
        let findings = Findings::of(stack.command(token, "0")).await;
        findings.fails_only("users", "thingstead init");
        assert_eq!(findings.marked("skip").len(), 12);
    }
    let with_stage = format!("{}/prod", stack.url);
    let findings = Findings::of(program(&["doctor", "--url", &with_stage, "--token", "t"])).await;
    findings.fails_only("metrics", "Check that --url");
    assert_eq!(findings.marked("skip").len(), 14);
    let other_site = Stack::with(&[Fault::Impostor("GET", "/health")]).await;
    assert_eq!(other_site.run_doctor().await.marked("skip").len(), 14);
    // This server closes every connection without a reply.
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    Findings::of(program(&["doctor", "--url", &url, "--token", "t"]))
        .await
        .fails_only("metrics", "Check that --url");
    assert_eq!(stack.app.items("domains").await.len(), 0);
}

#[tokio::test]
async fn a_domain_that_cannot_be_deleted_is_named() {
    let stack = Stack::with(&[Fault::Crash("DELETE", "")]).await;
    let findings = stack.run_doctor().await;
    let command = format!(
        "thingstead domain delete {}",
        stack.live_domains().await[0]["domain"].as_str().unwrap()
    );
    assert!(
        findings.marked("FAIL").contains(&"cleanup")
            && findings.lines["cleanup"].1.contains(&command)
    );
}

#[tokio::test]
async fn ctrl_c_and_sigterm_delete_the_domain() {
    for signal in ["INT", "TERM"] {
        let stack = Stack::with(&[Fault::NoTick]).await;
        let mut command = stack.command(stack.app.token.as_ref().unwrap(), "600");
        let interrupt = move || {
            let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
            let mut printed = String::new();
            for line in BufReader::new(child.stdout.take().unwrap())
                .lines()
                .map(Result::unwrap)
            {
                if line.contains("fired an alert") {
                    let kill = format!("kill -{signal} {}", child.id());
                    assert!(
                        Command::new("sh")
                            .args(["-c", &kill])
                            .status()
                            .unwrap()
                            .success()
                    );
                }
                printed += &format!("{line}\n");
            }
            Findings::parse(&printed, child.wait().unwrap().success())
        };
        let findings = tokio::task::spawn_blocking(interrupt).await.unwrap();
        assert_eq!(findings.marked("skip"), ["tick"]);
        assert!(!findings.succeeded && findings.marked("ok").contains(&"cleanup"));
        assert_eq!(stack.live_domains().await.len(), 0);
    }
}
