//! Channels, rules and alerts, into a backup and out of one.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use series::InputErrorCode;
use store::{Name, Username};

use super::{
    Put,
    file::{Line, name},
    members::Members,
    refusals::Refusals,
};
use crate::{
    client::{Client, status_of},
    say,
};

/// Whether the installation has the alerts function.
fn is_deployed(client: &Client, base: &str) -> Result<bool> {
    match client.get(&format!("{base}/rules?limit=1")) {
        // A domain that is gone answers 404 too.
        Err(error) if status_of(&error) == Some(404) => client.get(base).map(|_| false),
        other => other.map(|_| true),
    }
}

pub fn save(client: &Client, base: &str, with_channels: bool, put: Put) -> Result<()> {
    if !is_deployed(client, base)? {
        say!("Rules and alerts are not in it: this installation has no alerts function.");
        return Ok(());
    }
    let channels = if with_channels {
        client.list(&format!("{base}/channels"))?
    } else {
        Vec::new()
    };
    let rules = client
        .list(&format!("{base}/rules"))?
        .into_iter()
        .map(Line::Rule);
    let alerts = client
        .list(&format!("{base}/alerts?limit=1000"))?
        .into_iter()
        .map(Line::Alert);
    channels
        .into_iter()
        .map(Line::Channel)
        .chain(rules)
        .chain(alerts)
        .try_for_each(|line| put(&line))
}

/// Each with its line in the backup.
#[derive(Default)]
pub struct Alerting {
    pub channels: Vec<(usize, Value)>,
    pub rules: Vec<(usize, Value)>,
    pub alerts: Vec<(usize, Value)>,
}

/// Where channels, rules and alerts go, and how many of them did not.
struct Target<'a> {
    client: &'a Client,
    domain: &'a Name,
    refusals: &'a mut Refusals,
    left_out: usize,
}

impl Alerting {
    /// Returns how many were left out. Harmless to repeat.
    ///
    /// Call it after the readings are stored, since no rule notifies of what was over when it was set. Rules come after
    /// alerts, since a rule takes on a firing alert that is there, and would raise another if not.
    pub fn restore(
        &self,
        client: &Client,
        domain: &Name,
        members: &Members,
        refusals: &mut Refusals,
    ) -> Result<usize> {
        if self.channels.is_empty() && self.rules.is_empty() && self.alerts.is_empty() {
            return Ok(0);
        }
        let is_deployed = is_deployed(client, &format!("/v1/domains/{domain}"))?;
        ensure!(
            is_deployed,
            "the backup has rules, channels or alerts; deploy with Alerts=true"
        );
        let mut target = Target {
            client,
            domain,
            refusals,
            left_out: 0,
        };
        let mut restored_channels = Vec::new();
        for (line, channel) in &self.channels {
            if target.put_channel(*line, channel.clone(), members)? {
                restored_channels.push(&channel["name"]);
            }
        }
        for (line, alert) in &self.alerts {
            target.put_alert(*line, alert.clone())?;
        }
        for (line, rule) in &self.rules {
            target.put_rule(*line, rule.clone(), &restored_channels)?;
        }
        Ok(target.left_out)
    }
}

impl Target<'_> {
    /// `None` if the server refused the item.
    fn put(
        &mut self,
        kind: &'static str,
        name: &Name,
        line: usize,
        body: &Value,
    ) -> Result<Option<Value>> {
        let error = match self.client.call(
            "PUT",
            &format!("/v1/domains/{}/{kind}/{name}", self.domain),
            body,
        ) {
            Ok(reply) => return Ok(Some(reply)),
            Err(error) => error,
        };
        let code = match status_of(&error) {
            Some(413) => InputErrorCode::TooLarge,
            Some(422) => InputErrorCode::Invalid,
            _ => return Err(error),
        };
        self.refusals
            .add(kind, code, line, &format!("{name}: {error}"));
        self.left_out += 1;
        Ok(None)
    }

    /// Returns whether the channel is restored.
    fn put_channel(&mut self, line: usize, mut channel: Value, members: &Members) -> Result<bool> {
        let name = name(&channel, "name")?;
        if channel["kind"] == "email" {
            let recipients = self.recipients(&name, &channel["to"], members)?;
            if recipients.is_empty() {
                say!("The channel {name} is left out, since none of its recipients is a member.");
                self.left_out += 1;
                return Ok(false);
            }
            channel["to"] = json!(recipients);
        }
        let Some(reply) = self.put("channels", &name, line, &channel)? else {
            return Ok(false);
        };
        if let Some(secret) = reply["secret"].as_str() {
            say!("The webhook {name} has a new secret, shown only now: {secret}");
        }
        for warning in reply["warnings"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            say!(
                "The channel {name}: {}",
                runtime::escape_for_terminal(warning)
            );
        }
        Ok(true)
    }

    /// Those of a mail channel's saved recipients who are members, by their usernames on this installation.
    fn recipients(
        &self,
        channel: &Name,
        saved: &Value,
        members: &Members,
    ) -> Result<BTreeSet<Username>> {
        let mut recipients = BTreeSet::new();
        for saved in Vec::<Username>::deserialize(saved)? {
            let Some(username) = members.usernames.get(&saved) else {
                say!("The channel {channel} is without its recipient {saved}, who is no member.");
                continue;
            };
            let user = self.client.get(&format!("/v1/users/{username}"))?;
            if user["email"].is_null() {
                say!("The channel {channel} mails {username} once that user has a mail address.");
            }
            recipients.insert(username.clone());
        }
        Ok(recipients)
    }

    fn put_alert(&mut self, line: usize, mut alert: Value) -> Result<()> {
        let id = name(&alert, "id")?;
        alert["domain"] = json!(self.domain);
        match self.put("alerts", &id, line, &alert) {
            // Its thing was created while the backup ran.
            Err(error) if status_of(&error) == Some(404) => {
                say!(
                    "An alert of {} is left out, as the thing is.",
                    alert["thing"]
                );
                self.left_out += 1;
                Ok(())
            }
            other => other.map(drop),
        }
    }

    fn put_rule(
        &mut self,
        line: usize,
        mut rule: Value,
        restored_channels: &[&Value],
    ) -> Result<()> {
        let name = name(&rule, "name")?;
        if let Some(channels) = rule["channels"].as_array_mut() {
            for lost in channels.extract_if(.., |channel| !restored_channels.contains(&&*channel)) {
                say!("The rule {name} is without its channel {lost}.");
            }
        }
        self.put("rules", &name, line, &rule).map(drop)
    }
}
