//! `serve --demo`: two domains of simulated things, fed through the public API.

mod fleet;

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use axum::{
    Router,
    body::{Body, to_bytes},
    http::{Request, StatusCode},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use shared::access::System;
use tower::ServiceExt;

use self::fleet::{DOMAINS, DemoDomain, History, SimulatedThing};

/// The token that the sample events in `events/` use. Because it is public, its user is not an
/// operator and belongs only to the demo domains.
pub const TOKEN: &str = "tsu_public_demo_token_for_local_use_only";
const USER: &str = "demo";
const MARKER: &str = embedded::DEMO_FILE;
const LIVE_STEP: Duration = Duration::from_secs(5);

/// Refuses to run the demo in a folder with real data, or a normal server in a demo folder, so that
/// the public token never reaches real data. Marks a new demo folder.
pub fn check_folder(folder: &Path, demo: bool) -> Result<()> {
    let is_demo = folder.join(MARKER).exists();
    let name = folder.display();
    if !demo {
        ensure!(
            !is_demo,
            "{name} holds demo data and its public token; add --demo, or choose another --data"
        );
    } else if !is_demo {
        let is_empty = fs::read_dir(folder).map_or(true, |mut entries| entries.next().is_none());
        ensure!(
            is_empty,
            "--demo keeps to a folder of its own, and {name} holds other data; choose another --data"
        );
        let mark = fs::create_dir_all(folder)
            .and_then(|()| fs::write(folder.join(MARKER), "Made by `serve --demo`.\n"));
        mark.with_context(|| format!("cannot use the data folder {name}"))?;
    }
    Ok(())
}

/// An example request, which `serve --demo` prints at startup.
pub fn startup_message(url: &str) -> String {
    let path = "/v1/domains/demo-farm/things/greenhouse-1/metrics/aggregate?every=1d&from=-7d&fields=temperature";
    format!("  curl -H 'Authorization: Bearer {TOKEN}' '{url}{path}'")
}

/// A client that sends the demo's requests directly to the server's router.
pub struct Demo(Router);

impl Demo {
    /// Creates any missing demo data. After a restart, this fills in the readings for the time that
    /// the server was down.
    pub async fn prepare(system: &System, router: Router) -> Result<Self> {
        let demo = Self::accounts(system, router).await?;
        let now = system.store().now().as_second();
        for domain in &DOMAINS {
            for thing in domain.things {
                demo.fill_history(domain.name, thing, now).await?;
                demo.follow_desired_state(domain.name, thing).await?;
            }
            demo.add_dashboard(domain).await?;
            for (name, rule) in domain.rules() {
                demo.send(
                    "PUT",
                    &format!("/v1/domains/{}/rules/{name}", domain.name),
                    &rule,
                )
                .await?;
            }
        }
        Ok(demo)
    }

    /// Creates the user, the token, the domains and the things, but no readings.
    pub async fn accounts(system: &System, router: Router) -> Result<Self> {
        let demo = Self(router);
        let settings = DOMAINS
            .iter()
            .map(|domain| serde_json::from_value(domain.settings()));
        let user = USER.parse().map_err(anyhow::Error::msg)?;
        crate::install::create_demo_user(system, &user, TOKEN, settings.collect::<Result<_, _>>()?)
            .await?;
        for domain in &DOMAINS {
            for thing in domain.things {
                demo.send(
                    "POST",
                    &format!("/v1/domains/{}/things", domain.name),
                    &thing.description(),
                )
                .await?;
            }
        }
        Ok(demo)
    }

    async fn fill_history(&self, domain: &str, thing: &SimulatedThing, now: i64) -> Result<()> {
        let path = format!("/v1/domains/{domain}/things/{}/metrics", thing.name);
        let newest = self
            .send("GET", &format!("{path}?order=desc&limit=1"), &Value::Null)
            .await?;
        let newest = newest["items"][0]["timestamp"]
            .as_str()
            .and_then(|at| at.parse::<Timestamp>().ok());
        let History { length, step } = thing.history();
        let start = newest.map_or(0, Timestamp::as_second).max(now - length);
        let steps = start / step + 1..=now / step;
        let mut times = Vec::from_iter(steps.map(|count| count * step));
        // A rule on silence would fire for a thing whose last step was long ago.
        if times.last() != Some(&now) {
            times.push(now);
        }
        let readings = Vec::from_iter(times.into_iter().map(|time| thing.reading(time)));
        self.send("POST", &format!("{path}?mode=replace"), &json!(readings))
            .await
            .map(drop)
    }

    /// Saves the dashboard `overview`, unless the domain has a dashboard. The user may have changed it.
    async fn add_dashboard(&self, domain: &DemoDomain) -> Result<()> {
        let path = format!("/v1/domains/{}/dashboards", domain.name);
        if self.send("GET", &path, &Value::Null).await?["items"] == json!([]) {
            let dashboard: Value = serde_json::from_str(domain.dashboard)?;
            self.send("PUT", &format!("{path}/overview"), &dashboard)
                .await?;
        }
        Ok(())
    }

    /// Makes a valve report that it has moved as desired. A new valve is closed.
    async fn follow_desired_state(&self, domain: &str, thing: &SimulatedThing) -> Result<()> {
        if !thing.is_valve() {
            return Ok(());
        }
        let path = format!("/v1/domains/{domain}/things/{}/state", thing.name);
        let state = self.send("GET", &path, &Value::Null).await?;
        let patch = match &state["delta"]["open"] {
            Value::Bool(open) => json!({"reported": {"open": open}}),
            _ if state["version"] == 0 => {
                json!({"desired": {"open": false}, "reported": {"open": false}})
            }
            _ => return Ok(()),
        };
        self.send("PATCH", &path, &patch).await.map(drop)
    }

    /// Sends a reading for every thing at each `LIVE_STEP`, until `stop` completes.
    pub async fn keep_reporting(self, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = std::pin::pin!(stop);
        while tokio::time::timeout(LIVE_STEP, &mut stop).await.is_err() {
            let now = Timestamp::now().as_second();
            for domain in &DOMAINS {
                for thing in domain.things {
                    let path = format!("/v1/domains/{}/things/{}/metrics", domain.name, thing.name);
                    if let Err(error) = self.send("POST", &path, &thing.reading(now)).await {
                        tracing::warn!(%error, "a simulated reading was lost");
                    }
                    if let Err(error) = self.follow_desired_state(domain.name, thing).await {
                        tracing::warn!(%error, "a simulated valve did not move");
                    }
                }
            }
        }
        Ok(())
    }

    /// Sends one request. Only a 400 or a 5xx is an error, because a thing may already exist, or
    /// the user may have deleted or disabled it.
    async fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("authorization", format!("Bearer {TOKEN}"));
        let response = self
            .0
            .clone()
            .oneshot(request.body(Body::from(body.to_string()))?)
            .await?;
        let status = response.status();
        let reply = serde_json::from_slice(&to_bytes(response.into_body(), usize::MAX).await?)?;
        if status.is_server_error() || status == StatusCode::BAD_REQUEST {
            bail!("{method} {path}: {reply}");
        }
        Ok(reply)
    }
}
