//! The HTTP client through which commands call the API.

mod error;
pub mod paths;
mod queue;
pub mod retry;
pub mod upload;

use std::{collections::HashSet, fs, io::Write, ops::ControlFlow, time::Duration};

use alerting::notify;
use anyhow::{Context, Result, bail, ensure};
use flate2::{Compression, write::GzEncoder};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use ureq::{
    Agent,
    http::{HeaderMap, Request, Uri, response::Parts},
};

pub use self::{
    error::{ApiError, ErrorEntry, status_of},
    paths::with_query,
};
use crate::output;

/// The first bytes of any gzip data.
pub const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

const LOCAL_URL: &str = "http://127.0.0.1:8080";
const LOCAL_TOKEN_FILE: &str = "thingstead-data/admin-token";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);

/// The flags that say which server to call, and with which token.
#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Server")]
pub struct Args {
    /// The URL of the API [default: http://127.0.0.1:8080]
    #[arg(long, env = "THINGSTEAD_URL", global = true)]
    url: Option<String>,
    /// A user's token or a key [default without --url: the token in thingstead-data/admin-token]
    #[arg(long, env = "THINGSTEAD_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,
}

impl Args {
    fn token(&self) -> Result<String> {
        if let Some(token) = &self.token {
            return Ok(token.clone());
        }
        // The local operator's token must not be sent to another server by default.
        if self.url.is_some() {
            bail!("with --url, give a token too, by --token or THINGSTEAD_TOKEN");
        }
        fs::read_to_string(LOCAL_TOKEN_FILE).with_context(|| {
            format!(
                "give a token by --token or THINGSTEAD_TOKEN; {LOCAL_TOKEN_FILE} cannot be read"
            )
        })
    }
}

/// A blocking client for one server and one token.
pub struct Client {
    pub agent: Agent,
    /// The server's URL, without a trailing slash.
    pub url: String,
    pub token: String,
}

/// A reply whose status is 2xx.
pub struct Reply {
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The warnings of an NDJSON page, which has no place for them in its body.
    fn header_warnings(&self) -> Vec<String> {
        self.headers
            .get("x-warnings")
            .and_then(|json| serde_json::from_slice(json.as_bytes()).ok())
            .unwrap_or_default()
    }
}

impl Client {
    pub fn new(args: &Args) -> Result<Self> {
        let token = args.token()?;
        let url = args.url.as_deref().unwrap_or(LOCAL_URL);
        let url = url.trim_end_matches('/');
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
            .with_context(|| format!("{url} is not a URL such as https://iot.example.com"))?;
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(REQUEST_TIMEOUT))
            .max_redirects(0)
            .tls_config(notify::tls_config());
        // A proxy cannot reach a server on this machine, and compression would only slow it down.
        if matches!(uri.host(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            config = config.proxy(None).accept_encoding("identity");
        }
        Ok(Self {
            agent: config.build().into(),
            url: url.to_owned(),
            token: token.trim().to_owned(),
        })
    }

    /// The error message for a reply that is not in the API's format.
    pub fn unexpected_reply_message(&self) -> String {
        format!("{} did not answer as Thingstead does", self.url)
    }

    /// Sends a request once. A reply that is not 2xx becomes an [`ApiError`].
    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply> {
        self.run(self.build_request(method, path, body)?)
    }

    /// Sends a merge patch that applies only if the resource is still as in the reply `read`.
    /// Otherwise the server answers 412.
    pub fn patch_if_unchanged(&self, path: &str, read: &Reply, patch: &Value) -> Result<Value> {
        let etag = read.headers.get("etag");
        let etag = etag.with_context(|| self.unexpected_reply_message())?;
        let body = patch.to_string();
        let reply = retry::on_status(retry::BUSY, || {
            let mut request = self.build_request("PATCH", path, body.as_bytes())?;
            request.headers_mut().insert("if-match", etag.clone());
            self.run(request)
        })?;
        self.parse(&reply.text)
    }

    fn run(&self, request: Request<&[u8]>) -> Result<Reply> {
        let (head, mut body) = self.successful_reply(request)?;
        let text = body.read_to_string();
        Ok(Reply {
            headers: head.headers,
            text: text.with_context(|| self.no_answer_message())?,
        })
    }

    /// Sends the request, and turns a reply with any status but a success into an error.
    fn successful_reply(&self, request: Request<&[u8]>) -> Result<(Parts, ureq::Body)> {
        let no_answer = || self.no_answer_message();
        let response = self.agent.run(request).with_context(no_answer)?;
        let (head, mut body) = response.into_parts();
        if !head.status.is_success() {
            let text = body.read_to_string().with_context(no_answer)?;
            return Err(self.api_error(&head, &text).into());
        }
        Ok((head, body))
    }

    fn no_answer_message(&self) -> String {
        format!("no answer from {}", self.url)
    }

    fn build_request<'a>(
        &self,
        method: &str,
        path: &str,
        body: &'a [u8],
    ) -> Result<Request<&'a [u8]>> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("authorization", format!("Bearer {}", self.token));
        if !body.is_empty() {
            // API Gateway decodes a JSON body as text. That corrupts gzip, and the server could not
            // tell a real U+FFFD from such corruption. So any body that is not ASCII is sent as
            // binary, and the server detects JSON or NDJSON from the content.
            let media_type = if body.is_ascii() {
                "application/json"
            } else {
                "application/octet-stream"
            };
            request = request.header("content-type", media_type);
        }
        if body.starts_with(GZIP_MAGIC) {
            request = request.header("content-encoding", "gzip");
        }
        request
            .body(body)
            .context("the token has characters that no token has")
    }

    fn api_error(&self, head: &Parts, body: &str) -> ApiError {
        let mut error = match serde_json::from_str::<ApiError>(body) {
            Ok(error) if !error.detail.is_empty() => error,
            _ => ApiError {
                detail: self.unexpected_reply_message(),
                ..ApiError::default()
            },
        };
        error.status = head.status.as_u16();
        error.retry_after = head
            .headers
            .get("retry-after")
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        error
    }

    /// Sends a request, and retries it while the server is busy.
    pub fn send_with_retries(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply> {
        retry::on_status(retry::BUSY, || self.send(method, path, body))
    }

    /// Sends JSON and parses the reply, with retries. `Value::Null` stands for an empty body, in
    /// both directions.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let reply = self.send_with_retries(method, path, body.as_bytes())?;
        if reply.text.is_empty() {
            Ok(Value::Null)
        } else {
            self.parse(&reply.text)
        }
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, &Value::Null)
    }

    /// Like [`Self::get`], but returns the JSON as text, so that long numbers keep every digit.
    pub fn get_text(&self, path: &str) -> Result<String> {
        Ok(self.send_with_retries("GET", path, &[])?.text)
    }

    /// Fetches a body that is not text, such as an image.
    pub fn get_bytes(&self, path: &str) -> Result<Vec<u8>> {
        retry::on_status(retry::BUSY, || {
            let (_, mut body) = self.successful_reply(self.build_request("GET", path, &[])?)?;
            body.read_to_vec().with_context(|| self.no_answer_message())
        })
    }

    /// Parses JSON that this server sent.
    pub fn parse<'a, T: Deserialize<'a>>(&self, text: &'a str) -> Result<T> {
        serde_json::from_str(text).with_context(|| self.unexpected_reply_message())
    }

    /// Follows a route's pagination, and passes each page to `visit` until that breaks.
    pub fn each_page(
        &self,
        method: &str,
        path: &str,
        mut visit: impl FnMut(&Reply) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut page_path = path.to_owned();
        loop {
            let page = self.send_with_retries(method, &page_path, &[])?;
            let cursor = self.next_cursor(method, &page)?;
            let flow = visit(&page)?;
            match cursor {
                Some(cursor) if flow.is_continue() => {
                    page_path = format!("{path}{separator}cursor={cursor}");
                }
                _ => return Ok(()),
            }
        }
    }

    /// A list has its next cursor in the `Link` header. A paginated action, such as a rebuild, has
    /// it in the body.
    fn next_cursor(&self, method: &str, page: &Reply) -> Result<Option<String>> {
        if let Some(link) = page.header("link") {
            let cursor = link
                .rsplit_once("cursor=")
                .and_then(|(_, rest)| rest.split(['&', '>']).next());
            return Ok(cursor.map(str::to_owned));
        }
        if method == "GET" {
            return Ok(None);
        }
        let body: Value = self.parse(&page.text)?;
        Ok(body["next"].as_str().map(str::to_owned))
    }

    /// Returns the items of all pages of a JSON list, and prints the server's warnings.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        self.each_page("GET", path, |reply| {
            let mut page: Value = self.parse(&reply.text)?;
            let warnings = page["warnings"].as_array().into_iter().flatten();
            warnings.filter_map(Value::as_str).for_each(output::warning);
            let page_items = page["items"].as_array_mut();
            items.append(page_items.context("the reply is not a list")?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(items)
    }

    /// Passes each item of a JSON list to `visit`, exactly as the server wrote it, and prints the
    /// server's warnings.
    pub fn each_item(
        &self,
        path: &str,
        mut visit: impl FnMut(&RawValue) -> Result<()>,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Page {
            items: Vec<Box<RawValue>>,
            #[serde(default)]
            warnings: Vec<String>,
        }

        self.each_page("GET", path, |reply| {
            let page: Page = self.parse(&reply.text)?;
            for warning in &page.warnings {
                output::warning(warning);
            }
            for item in &page.items {
                visit(item)?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    /// Passes each line of an NDJSON list to `visit` until that breaks. Each of the server's
    /// warnings is printed once.
    pub fn each_line(
        &self,
        path: &str,
        mut visit: impl FnMut(&str) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut printed_warnings = HashSet::new();
        self.each_page("GET", path, |page| {
            self.ensure_ndjson(page)?;
            for warning in page.header_warnings() {
                if printed_warnings.insert(warning.clone()) {
                    output::warning(&warning);
                }
            }
            for line in page.text.lines() {
                if visit(line)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }

    pub fn ensure_ndjson(&self, reply: &Reply) -> Result<()> {
        let is_ndjson = reply.header("content-type") == Some("application/x-ndjson");
        ensure!(is_ndjson, self.unexpected_reply_message());
        Ok(())
    }
}

/// Compresses a request's body, favouring speed over size.
pub fn gzip(body: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body)?;
    Ok(encoder.finish()?)
}
