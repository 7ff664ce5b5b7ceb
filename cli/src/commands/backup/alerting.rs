//! Saves and restores a domain's channels, rules, alerts and snoozes.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use runtime::escape_for_terminal;
use serde::Deserialize;
use serde_json::{Value, json};
use store::{Name, Username};

use super::{
    contents::{SavedAlerting, SavedRecord},
    file::{Line, name_in},
    members::Members,
    refusals::{ItemKind, Refusals},
    writer::BackupWriter,
};
use crate::{
    client::{Client, paths, status_of},
    say,
};

/// Whether the installation has the alerts function, which is optional.
fn has_alerts_function(client: &Client, domain: &Name) -> Result<bool> {
    match client.get(&paths::with_limit(&paths::rules(domain), 1)) {
        Ok(_) => Ok(true),
        Err(error) if status_of(&error) == Some(404) => {
            // A deleted domain also answers 404, and that must be an error.
            client.get(&paths::domain(domain))?;
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// Saves the rules, alerts and snoozes, and also the channels if the token is an admin's.
pub fn save(
    client: &Client,
    domain: &Name,
    is_admin: bool,
    writer: &mut BackupWriter,
) -> Result<()> {
    if !has_alerts_function(client, domain)? {
        say!("Rules and alerts are not in it: this installation has no alerts function.");
        return Ok(());
    }
    if is_admin {
        for channel in client.list(&paths::channels(domain))? {
            writer.write(&Line::Channel(channel))?;
        }
    }
    for rule in client.list(&paths::rules(domain))? {
        writer.write(&Line::Rule(rule))?;
    }
    for alert in client.list(&paths::with_limit(&paths::alerts(domain), 1_000))? {
        writer.write(&Line::Alert(alert))?;
    }
    for snooze in client.list(&paths::snoozes(domain))? {
        writer.write(&Line::Snooze(snooze))?;
    }
    Ok(())
}

/// Restores the channels, alerts and rules, and returns how many of them were left out.
///
/// Call this after the readings are stored: a rule sends no notification for a breach that ended
/// before the rule was created, so the restored readings trigger none.
pub fn restore(
    client: &Client,
    domain: &Name,
    saved: &SavedAlerting,
    members: &Members,
    refusals: &mut Refusals,
) -> Result<usize> {
    let kinds = [&saved.channels, &saved.rules, &saved.alerts, &saved.snoozes];
    if kinds.iter().all(|records| records.is_empty()) {
        return Ok(0);
    }
    ensure!(
        has_alerts_function(client, domain)?,
        "the backup has rules, channels or alerts; deploy with Alerts=true"
    );
    let mut restore = AlertingRestore {
        client,
        domain,
        members,
        refusals,
        restored_channels: Vec::new(),
        left_out: 0,
    };
    for channel in &saved.channels {
        restore.put_channel(channel.clone())?;
    }
    for snooze in &saved.snoozes {
        restore.put_snooze(snooze)?;
    }
    // Alerts come before rules. A new rule adopts a firing alert that already exists, and would
    // otherwise raise a second alert.
    for alert in &saved.alerts {
        restore.put_alert(alert.clone())?;
    }
    for rule in &saved.rules {
        restore.put_rule(rule.clone())?;
    }
    Ok(restore.left_out)
}

/// The progress of restoring channels, alerts and rules.
struct AlertingRestore<'a> {
    client: &'a Client,
    domain: &'a Name,
    members: &'a Members,
    refusals: &'a mut Refusals,
    /// The names of the channels that rules may refer to.
    restored_channels: Vec<Value>,
    left_out: usize,
}

impl AlertingRestore<'_> {
    /// Returns the server's reply. If the server refuses the record as invalid or too large, this
    /// notes the refusal and returns `None`.
    fn put(
        &mut self,
        kind: ItemKind,
        name: &Name,
        path: &str,
        record: &SavedRecord,
    ) -> Result<Option<Value>> {
        let error = match self.client.call("PUT", path, &record.body) {
            Ok(reply) => return Ok(Some(reply)),
            Err(error) => error,
        };
        self.refusals
            .add_failure(kind, record.line_number, name, error)?;
        self.left_out += 1;
        Ok(None)
    }

    fn put_channel(&mut self, mut channel: SavedRecord) -> Result<()> {
        let name = name_in(&channel.body, "name")?;
        if channel.body["kind"] == "email" {
            let recipients = self.local_recipients(&name, &channel.body["to"])?;
            if recipients.is_empty() && channel.body["roles"].is_null() {
                say!("The channel {name} is left out, since none of its recipients is a member.");
                self.left_out += 1;
                return Ok(());
            }
            channel.body["to"] = json!(recipients);
        }
        let path = paths::channel(self.domain, &name);
        let Some(reply) = self.put(ItemKind::Channels, &name, &path, &channel)? else {
            return Ok(());
        };
        if let Some(secret) = reply["secret"].as_str() {
            say!("The webhook {name} has a new secret, shown only now: {secret}");
        }
        let warnings = reply["warnings"].as_array().into_iter().flatten();
        for warning in warnings.filter_map(Value::as_str) {
            say!("The channel {name}: {}", escape_for_terminal(warning));
        }
        self.restored_channels.push(channel.body["name"].clone());
        Ok(())
    }

    /// Maps an email channel's saved recipients to their usernames on this installation, and drops
    /// the recipients who are not members of the restored domain.
    fn local_recipients(&self, channel: &Name, saved: &Value) -> Result<BTreeSet<Username>> {
        let mut recipients = BTreeSet::new();
        for saved in Vec::<Username>::deserialize(saved)? {
            let Some(username) = self.members.local_username(&saved) else {
                say!("The channel {channel} is without its recipient {saved}, who is no member.");
                continue;
            };
            let user = self.client.get(&paths::user(username))?;
            if user["email"].is_null() {
                say!(
                    "The channel {channel} emails {username} once that user has an email address."
                );
            }
            recipients.insert(username.clone());
        }
        Ok(recipients)
    }

    fn put_alert(&mut self, mut alert: SavedRecord) -> Result<()> {
        let id = name_in(&alert.body, "id")?;
        alert.body["domain"] = json!(self.domain);
        let path = paths::alert(self.domain, &id);
        self.put_for_thing(ItemKind::Alerts, "An alert", &id, &path, &alert)
    }

    fn put_snooze(&mut self, snooze: &SavedRecord) -> Result<()> {
        let thing = name_in(&snooze.body, "thing")?;
        let path = paths::snooze(self.domain, &thing);
        self.put_for_thing(ItemKind::Snoozes, "The snooze", &thing, &path, snooze)
    }

    /// Like [`Self::put`], for a record that belongs to a thing. `subject` names it in a message.
    fn put_for_thing(
        &mut self,
        kind: ItemKind,
        subject: &str,
        name: &Name,
        path: &str,
        record: &SavedRecord,
    ) -> Result<()> {
        match self.put(kind, name, path, record) {
            Ok(_) => {}
            // The backup lacks the thing, which was created while the backup ran.
            Err(error) if status_of(&error) == Some(404) => {
                let thing = &record.body["thing"];
                say!("{subject} of {thing} is left out, as the thing is.");
                self.left_out += 1;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Removes the channels that were not restored from a rule, or from one of its escalation steps.
    fn drop_missing_channels(&self, rule: &Name, owner: &mut Value) {
        if let Some(channels) = owner.get_mut("channels").and_then(Value::as_array_mut) {
            let is_missing = |channel: &mut Value| !self.restored_channels.contains(channel);
            for missing in channels.extract_if(.., is_missing) {
                say!("The rule {rule} is without its channel {missing}.");
            }
        }
    }

    fn put_rule(&mut self, mut rule: SavedRecord) -> Result<()> {
        let name = name_in(&rule.body, "name")?;
        self.drop_missing_channels(&name, &mut rule.body);
        if let Some(steps) = rule.body.get_mut("escalate").and_then(Value::as_array_mut) {
            for step in steps.iter_mut() {
                self.drop_missing_channels(&name, step);
            }
            steps.retain(|step| step["channels"] != json!([]));
        }
        let path = paths::rule(self.domain, &name);
        self.put(ItemKind::Rules, &name, &path, &rule)?;
        Ok(())
    }
}
