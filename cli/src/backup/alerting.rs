//! Channels, rules and alerts, into a backup and out of one.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::file::{Line, name};
use crate::{
    client::{Client, status_of},
    output::printable,
    say,
};

/// Whether the installation has the alerts function.
fn is_deployed(client: &Client, base: &str) -> Result<bool> {
    match client.get(&format!("{base}/rules?limit=1")) {
        Err(error) if status_of(&error) == Some(404) => Ok(false),
        other => other.map(|_| true),
    }
}

/// Returns how many lines it wrote.
pub fn save(client: &Client, base: &str, put: &mut dyn FnMut(&Line) -> Result<()>) -> Result<usize> {
    if !is_deployed(client, base)? {
        say!("Rules and alerts are not in it: this installation has no alerts function.");
        return Ok(0);
    }
    let channels = match client.list(&format!("{base}/channels")) {
        Err(error) if status_of(&error) == Some(403) => {
            say!("Channels are not in it: only an admin reads them.");
            Vec::new()
        }
        other => other?,
    };
    let rules = client.list(&format!("{base}/rules"))?.into_iter().map(Line::Rule);
    let alerts = client.list(&format!("{base}/alerts?limit=1000"))?.into_iter().map(Line::Alert);
    channels
        .into_iter()
        .map(Line::Channel)
        .chain(rules)
        .chain(alerts)
        .try_fold(0, |count, line| put(&line).map(|()| count + 1))
}

#[derive(Default)]
pub struct Alerting {
    pub channels: Vec<Value>,
    pub rules: Vec<Value>,
    pub alerts: Vec<Value>,
}

impl Alerting {
    /// Harmless to repeat. Call it last: a rule takes on a firing alert that is there, and would raise another if not.
    pub fn restore(&self, client: &Client, domain: &str) -> Result<()> {
        let base = format!("/v1/domains/{domain}");
        if self.channels.is_empty() && self.rules.is_empty() && self.alerts.is_empty() {
            return Ok(());
        }
        ensure!(is_deployed(client, &base)?, "the backup has rules, channels or alerts; deploy with Alerts=true");
        let mut channels = Vec::new();
        for channel in &self.channels {
            let name = name(channel, "name")?;
            match client.call("PUT", &format!("{base}/channels/{name}"), channel) {
                Ok(set) => {
                    set["secret"]
                        .as_str()
                        .inspect(|secret| say!("The webhook {name} has a new secret, shown only now: {secret}"));
                    channels.push(json!(name));
                }
                Err(error) if status_of(&error) == Some(422) => {
                    say!("The channel {name} is left out: {}", printable(&error.to_string()))
                }
                Err(error) => return Err(error),
            }
        }
        for mut alert in self.alerts.iter().cloned() {
            alert["domain"] = json!(domain);
            match client.call("PUT", &format!("{base}/alerts/{}", name(&alert, "id")?), &alert) {
                // Its thing was made while the backup ran.
                Err(error) if status_of(&error) == Some(404) => {
                    say!("An alert of {} is left out, as the thing is.", alert["thing"])
                }
                other => drop(other?),
            }
        }
        // The stream dates its records to the second, and a rule takes the readings of its own second for news.
        std::thread::sleep(std::time::Duration::from_millis(if self.rules.is_empty() { 0 } else { 1_100 }));
        for mut rule in self.rules.iter().cloned() {
            let name = name(&rule, "name")?;
            for lost in rule["channels"]
                .as_array_mut()
                .into_iter()
                .flat_map(|own| own.extract_if(.., |one| !channels.contains(one)))
            {
                say!("The rule {name} is without its channel {lost}.");
            }
            client.call("PUT", &format!("{base}/rules/{name}"), &rule)?;
        }
        Ok(())
    }
}
