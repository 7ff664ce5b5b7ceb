//! Calls the API for the client commands.

use std::{sync::Arc, thread::sleep, time::Duration};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use ureq::{Agent, http::Request, tls::TlsConfig};

const LOCAL_URL: &str = "http://127.0.0.1:8080";
const LOCAL_TOKEN: &str = "thingstead-data/admin-token";
const MOST_TRIES: u32 = 8;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Where the API is [default: http://127.0.0.1:8080]
    #[arg(long, env = "THINGSTEAD_URL")]
    url: Option<String>,
    /// A user's token or a key [default without --url: the one in thingstead-data/admin-token]
    #[arg(long, env = "THINGSTEAD_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

pub struct Client {
    agent: Agent,
    url: String,
    token: String,
}

impl Client {
    pub fn new(Args { url, token }: Args) -> Result<Self> {
        let token = match (token, &url) {
            (Some(token), _) => token,
            // The local operator's token goes to no other server unasked.
            (None, Some(_)) => bail!("with --url, give a token too, by --token or THINGSTEAD_TOKEN"),
            (None, None) => std::fs::read_to_string(LOCAL_TOKEN).with_context(|| {
                format!("give a token by --token or THINGSTEAD_TOKEN; {LOCAL_TOKEN} cannot be read")
            })?,
        };
        #[expect(deprecated, reason = "the AWS SDK uses ring too, and the other provider is a long C build")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).build();
        let config = Agent::config_builder().http_status_as_error(false).timeout_global(Some(Duration::from_secs(60)));
        let url = url.as_deref().unwrap_or(LOCAL_URL).trim_end_matches('/').to_owned();
        Ok(Self { agent: config.tls_config(tls).max_redirects(0).build().into(), url, token: token.trim().to_owned() })
    }

    /// A request without a body that is harmless to repeat. It waits out 429 and 503.
    pub fn call(&self, method: &str, path: &str) -> Result<Value> {
        let mut tries = 0;
        loop {
            let request = Request::builder().method(method).uri(format!("{}{path}", self.url));
            let request = request.header("authorization", format!("Bearer {}", self.token)).body("");
            let request =
                request.with_context(|| format!("{} is not a URL, or the token has odd characters", self.url))?;
            let mut reply = self.agent.run(request).with_context(|| format!("no answer from {}", self.url))?;
            let (status, body) = (reply.status(), reply.body_mut().read_to_vec()?);
            let body = serde_json::from_slice::<Value>(&body);
            tries += 1;
            match (status.as_u16(), body) {
                (429 | 503, _) if tries < MOST_TRIES => sleep(Duration::from_millis(250 << tries)),
                (200..300, Ok(body)) => return Ok(body),
                (_, Ok(body)) if body["detail"].is_string() => {
                    bail!("{} ({status})", body["detail"].as_str().unwrap_or(""))
                }
                _ => bail!("{} answered {status}, and not as Thingstead does", self.url),
            }
        }
    }

    /// Hands each page to `take`, following `next`. `path` has no query.
    pub fn pages(&self, method: &str, path: &str, mut take: impl FnMut(&Value)) -> Result<()> {
        let mut page = self.call(method, path)?;
        loop {
            take(&page);
            let Some(cursor) = page["next"].as_str() else { return Ok(()) };
            page = self.call(method, &format!("{path}?cursor={cursor}"))?;
        }
    }

    /// One property of each item of a list.
    pub fn names(&self, path: &str, property: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.pages("GET", path, |page| {
            let items = page["items"].as_array().into_iter().flatten();
            names.extend(items.filter_map(|item| item[property].as_str().map(str::to_owned)));
        })?;
        Ok(names)
    }
}
