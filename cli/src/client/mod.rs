//! Calls the API for the client commands.

pub mod upload;

use std::{fmt, thread::sleep, time::Duration};

use alerting::notify;
use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use ureq::{
    Agent,
    http::{HeaderMap, Request, Uri},
};
use web::Problem;

const LOCAL_URL: &str = "http://127.0.0.1:8080";
const LOCAL_TOKEN: &str = "thingstead-data/admin-token";
/// About five minutes of waiting in all.
const MAX_TRIES: u32 = 16;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Server")]
pub struct Args {
    /// Where the API is [default: http://127.0.0.1:8080]
    #[arg(long, env = "THINGSTEAD_URL", global = true)]
    url: Option<String>,
    /// A user's token or a key [default without --url: the one in thingstead-data/admin-token]
    #[arg(long, env = "THINGSTEAD_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,
}

pub struct Client {
    pub agent: Agent,
    pub url: String,
    pub token: String,
}

pub struct Reply {
    pub headers: HeaderMap,
    pub text: String,
}

/// One entry of a reply's `errors`.
#[derive(Debug, Deserialize)]
pub struct ErrorEntry {
    pub line: Option<usize>,
    pub index: Option<usize>,
    pub field: Option<String>,
    #[serde(default)]
    pub code: series::InputErrorCode,
    pub detail: String,
}

/// A reply that is not 2xx.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ApiError {
    pub status: u16,
    code: String,
    pub detail: String,
    pub errors: Vec<ErrorEntry>,
    #[serde(skip)]
    retry_after: Option<u64>,
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.detail, self.status)
    }
}

impl std::error::Error for ApiError {}

pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    error
        .downcast_ref::<ApiError>()
        .map(|refusal| refusal.status)
}

/// Waits out a busy server, longer each time.
#[derive(Default)]
pub struct Retry(u32);

impl Retry {
    /// Returns the error if it is of another kind, or has gone on for too long.
    pub fn wait(&mut self, error: anyhow::Error, statuses: &[u16]) -> Result<()> {
        self.0 += 1;
        let refusal = error
            .downcast_ref::<ApiError>()
            .filter(|it| statuses.contains(&it.status) && self.0 < MAX_TRIES);
        let Some(refusal) = refusal.filter(|it| it.code != Problem::STORE_DAMAGED) else {
            return Err(error);
        };
        let own = (100_u64 << self.0).min(30_000);
        let asked = refusal.retry_after.unwrap_or(0).min(120) * 1_000;
        sleep(Duration::from_millis(
            own.max(asked) + fastrand::u64(..own / 4),
        ));
        Ok(())
    }
}

/// A path with its parameters, of which those that are `None` are left out.
pub fn with_query<'a>(
    path: &str,
    pairs: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    let query = query
        .extend_pairs(
            pairs
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?))),
        )
        .finish();
    if query.is_empty() {
        path.to_owned()
    } else {
        format!("{path}?{query}")
    }
}

impl Client {
    pub fn new(Args { url, token }: &Args) -> Result<Self> {
        let token = match (token, url) {
            (Some(token), _) => token.clone(),
            // The local operator's token goes to no other server unasked.
            (None, Some(_)) => {
                bail!("with --url, give a token too, by --token or THINGSTEAD_TOKEN")
            }
            (None, None) => std::fs::read_to_string(LOCAL_TOKEN).with_context(|| {
                format!("give a token by --token or THINGSTEAD_TOKEN; {LOCAL_TOKEN} cannot be read")
            })?,
        };
        let url = url
            .as_deref()
            .unwrap_or(LOCAL_URL)
            .trim_end_matches('/')
            .to_owned();
        let uri = url
            .parse::<Uri>()
            .ok()
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri =
            uri.with_context(|| format!("{url} is not a URL such as https://iot.example.com"))?;
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(120)))
            .max_redirects(0)
            .tls_config(notify::tls_config());
        if matches!(uri.host(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            config = config.proxy(None).accept_encoding("identity");
        }
        Ok(Self {
            agent: config.build().into(),
            url,
            token: token.trim().to_owned(),
        })
    }

    pub fn unexpected_reply_message(&self) -> String {
        format!("{} did not answer as Thingstead does", self.url)
    }

    /// One try. The server tells gzip, JSON and NDJSON from the body.
    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url));
        let mut request = request.header("authorization", format!("Bearer {}", self.token));
        if !body.is_empty() {
            // API Gateway passes JSON on as text. That damages gzip, and makes a U+FFFD look like damage.
            let media_type = if body.is_ascii() {
                "application/json"
            } else {
                "application/octet-stream"
            };
            request = request.header("content-type", media_type);
        }
        if body.starts_with(&[0x1f, 0x8b]) {
            request = request.header("content-encoding", "gzip");
        }
        let request = request
            .body(body)
            .context("the token has characters that no token has")?;
        let no_answer = || format!("no answer from {}", self.url);
        let (parts, mut body) = self
            .agent
            .run(request)
            .with_context(no_answer)?
            .into_parts();
        let text = body.read_to_string().with_context(no_answer)?;
        if parts.status.is_success() {
            return Ok(Reply {
                headers: parts.headers,
                text,
            });
        }
        let refusal = serde_json::from_str::<ApiError>(&text)
            .ok()
            .filter(|refusal| !refusal.detail.is_empty());
        let detail = self.unexpected_reply_message();
        let retry_after = parts
            .headers
            .get("retry-after")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let refusal = refusal.unwrap_or(ApiError {
            detail,
            ..ApiError::default()
        });
        Err(ApiError {
            status: parts.status.as_u16(),
            retry_after,
            ..refusal
        }
        .into())
    }

    /// Tries again while the server is busy.
    pub fn send_with_retries(&self, method: &str, path: &str, body: &[u8]) -> Result<Reply> {
        let mut retry = Retry::default();
        loop {
            match self.send(method, path, body) {
                Ok(reply) => return Ok(reply),
                Err(error) => retry.wait(error, &[429, 503])?,
            }
        }
    }

    /// A null body is none, and so is a null reply.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let text = self.send_with_retries(method, path, body.as_bytes())?.text;
        if text.is_empty() {
            Ok(Value::Null)
        } else {
            self.parse(&text)
        }
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, &Value::Null)
    }

    pub fn parse<'a, T: Deserialize<'a>>(&self, text: &'a str) -> Result<T> {
        serde_json::from_str(text).with_context(|| self.unexpected_reply_message())
    }

    /// Hands each page to `take`, for as long as it returns true and there is a next.
    pub fn pages(
        &self,
        method: &str,
        path: &str,
        mut take: impl FnMut(&Reply) -> Result<bool>,
    ) -> Result<()> {
        let mut next = path.to_owned();
        loop {
            let page = self.send_with_retries(method, &next, &[])?;
            let cursor = match page.headers.get("link").and_then(|link| link.to_str().ok()) {
                Some(link) => link
                    .rsplit_once("cursor=")
                    .and_then(|(_, rest)| rest.split(['&', '>']).next())
                    .map(str::to_owned),
                None if method == "GET" => None,
                None => self.parse::<Value>(&page.text)?["next"]
                    .as_str()
                    .map(str::to_owned),
            };
            let (true, Some(cursor)) = (take(&page)?, cursor) else {
                return Ok(());
            };
            next = format!(
                "{path}{}cursor={cursor}",
                if path.contains('?') { '&' } else { '?' }
            );
        }
    }

    /// Every item of a list of entities.
    pub fn list(&self, path: &str) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        self.pages("GET", path, |page| {
            let mut page = self.parse::<Value>(&page.text)?;
            page["warnings"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .for_each(warn);
            items.append(
                page["items"]
                    .as_array_mut()
                    .context("the reply is not a list")?,
            );
            Ok(true)
        })?;
        Ok(items)
    }

    /// Hands each line of an NDJSON list to `take`, for as long as it returns true. Warnings are printed.
    pub fn lines(&self, path: &str, mut take: impl FnMut(&str) -> Result<bool>) -> Result<()> {
        let mut warned = std::collections::HashSet::new();
        self.pages("GET", path, |page| {
            let is_ndjson = page
                .headers
                .get("content-type")
                .is_some_and(|it| it == "application/x-ndjson");
            ensure!(is_ndjson, self.unexpected_reply_message());
            let warnings = page
                .headers
                .get("x-warnings")
                .and_then(|it| serde_json::from_slice::<Vec<String>>(it.as_bytes()).ok());
            for warning in warnings
                .into_iter()
                .flatten()
                .filter(|warning| warned.insert(warning.clone()))
            {
                warn(&warning);
            }
            page.text
                .lines()
                .try_fold(true, |goes_on, line| Ok(goes_on && take(line)?))
        })
    }
}

fn warn(warning: &str) {
    eprintln!("warning: {}", runtime::escape_for_terminal(warning));
}
