//! Sends the doctor's requests. Unlike the other commands' client, this client retries only
//! briefly.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::Value;
use ureq::http::Request;

use super::{
    failure::{Failure, Kind, Outcome},
    reply::Reply,
};
use crate::{client::Client, serve::Shutdown};

/// The gateway gives a function 30 seconds.
const TIMEOUT: Duration = Duration::from_secs(35);
/// A throttled request is sent again for this long.
const MAX_RETRY_TIME: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A client for the checks. Its methods take the name of the function that serves the path, for use
/// in advice.
#[derive(Clone, Copy)]
pub struct Api<'a> {
    pub client: &'a Client,
    pub token: &'a str,
    /// The temporary domain.
    pub domain: &'a str,
    /// After a shutdown is requested, no more requests are sent.
    pub stop: Option<&'a Shutdown>,
}

impl Api<'_> {
    /// The path of a resource in the temporary domain.
    pub fn path(self, rest: &str) -> String {
        format!("/v1/domains/{}{rest}", self.domain)
    }

    pub fn readings_path(self, thing: &str, rest: &str) -> String {
        self.path(&format!("/things/{thing}/metrics{rest}"))
    }

    pub fn get(self, function: &str, path: &str) -> Outcome<Reply> {
        self.send(function, "GET", path, &[], &[])
    }

    pub fn delete(self, function: &str, path: &str) -> Outcome<Reply> {
        self.send(function, "DELETE", path, &[], &[])
    }

    pub fn send_json(
        self,
        function: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> Outcome<Reply> {
        self.send(
            function,
            method,
            path,
            &[("content-type", "application/json")],
            body.to_string().as_bytes(),
        )
    }

    /// Sends a request. Any reply other than a 2xx becomes a [`Failure`].
    pub fn send(
        self,
        function: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Outcome<Reply> {
        let started = Instant::now();
        loop {
            if self.stop.is_some_and(Shutdown::is_requested) {
                return Err(Failure::new(Kind::Interrupted, "interrupted", ""));
            }
            let reply = self.send_once(method, path, headers, body);
            let reply = reply.map_err(|cause| Failure::no_answer(&self.client.url, &cause))?;
            match reply.status {
                200..300 => return Ok(reply),
                429 | 503 if started.elapsed() < MAX_RETRY_TIME => sleep(RETRY_PAUSE),
                _ => return Err(Failure::of_reply(function, &reply)),
            }
        }
    }

    fn send_once(
        self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Reply, ureq::Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.client.url));
        request = request.header("authorization", format!("Bearer {}", self.token));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let agent = &self.client.agent;
        let request = agent
            .configure_request(request.body(body)?)
            .timeout_global(Some(TIMEOUT))
            .build();
        let (parts, mut body) = agent.run(request)?.into_parts();
        let text = String::from_utf8_lossy(&body.read_to_vec()?).into_owned();
        let json = serde_json::from_str(&text).unwrap_or_default();
        Ok(Reply {
            status: parts.status.as_u16(),
            headers: parts.headers,
            text,
            json,
        })
    }
}
