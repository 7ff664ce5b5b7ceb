//! The changes of a bulk edit. All of them are checked and confirmed before the first is made.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Result, anyhow, bail};
use runtime::escape_for_terminal;
use serde_json::{Value, json};
use shared::models::Thing;
use store::{Name, Stored};

use super::{aliases, difference};
use crate::{
    client::paths,
    commands::admin::{
        Admin,
        batches::{self, Placed},
        onboard, retention,
        thing_file::{self, FileRow},
        thing_list::Filter,
    },
    output::{self, count, plain},
};

/// This many things of the largest size fit into one reply.
const MAX_PATCHES_PER_REQUEST: usize = 60;
const CHANGE_COLUMNS: [&str; 4] = ["thing", "property", "from", "to"];

pub struct Plan {
    domain: Name,
    /// A merge patch for each thing that changes. It holds only what differs, so it undoes no
    /// change that someone makes to another property meanwhile.
    patches: Vec<Placed>,
    /// Those things as they are now, in the same order.
    before: Vec<Value>,
    /// The things of a file that do not exist yet.
    new_things: Vec<Placed>,
    /// How many existing things are selected, whether they change or not.
    selected: usize,
}

impl Plan {
    fn new(domain: &Name) -> Self {
        Self {
            domain: domain.clone(),
            patches: Vec::new(),
            before: Vec::new(),
            new_things: Vec::new(),
            selected: 0,
        }
    }

    /// Applies the merge patch `settings` to each of `things`.
    pub fn of_settings(domain: &Name, things: Vec<Value>, settings: &Value) -> Self {
        let mut plan = Self::new(domain);
        for old in things {
            let mut new = old.clone();
            json_patch::merge(&mut new, settings);
            plan.add(plain(&old["thing"]), old, &new);
        }
        plan
    }

    /// Makes the domain's things agree with a file of things.
    pub fn of_file(admin: &Admin, domain: &Name, file: &Path, settings: &Value) -> Result<Self> {
        let mut existing = BTreeMap::new();
        for thing in admin.client.list(&Filter::all(domain).things_path())? {
            existing.insert(plain(&thing["thing"]), thing);
        }
        let rows = thing_file::read(file, settings, &existing)?;
        aliases::require_unique(&rows, &existing)?;
        let mut plan = Self::new(domain);
        for FileRow { place, name, thing } in rows {
            match existing.remove(&*name) {
                Some(old) => plan.add(place, old, &thing),
                None => plan.new_things.push((place, thing)),
            }
        }
        Ok(plan)
    }

    fn add(&mut self, place: String, old: Value, new: &Value) {
        self.selected += 1;
        let mut patch = difference::merge_patch(&old, new);
        if patch.is_empty() {
            return;
        }
        if patch.contains_key("retention") {
            // The server's check needs this already. The user is asked before anything is written.
            patch.insert("confirm_retention".into(), true.into());
        }
        patch.insert("thing".into(), old["thing"].clone());
        self.patches.push((place, patch.into()));
        self.before.push(old);
    }

    /// Changes the things, and prints each change. Fails if a thing does not exist.
    pub fn update(&self, admin: &Admin, is_dry_run: bool, yes: bool) -> Result<()> {
        if let Some((place, thing)) = self.new_things.first() {
            bail!(
                "{place}: there is no thing `{}` (unknown things in the file: {}). `thingstead \
                 thing create --from FILE --update` also creates things",
                plain(&thing["thing"]),
                count(self.new_things.len())
            );
        }
        if is_dry_run {
            return self.dry_run(admin);
        }
        self.send(admin, true)?;
        self.confirm_retentions(admin, yes)?;
        let changes = self.apply(admin)?;
        print_changes(admin, &changes);
        Ok(())
    }

    /// Changes the things that exist, and then creates and prints the others.
    pub fn create_and_update(
        mut self,
        admin: &Admin,
        keys: bool,
        is_dry_run: bool,
        yes: bool,
    ) -> Result<()> {
        self.check_new_things()?;
        if is_dry_run {
            return self.dry_run(admin);
        }
        self.send(admin, true)?;
        self.confirm_retentions(admin, yes)?;
        retention::confirm_new(self.new_things.iter_mut().map(|(_, body)| body), yes)?;
        self.apply(admin)?;
        onboard::create(admin, &self.domain, &self.new_things, keys)
    }

    /// The API has no dry run for creating things, so this applies the model's own checks.
    fn check_new_things(&self) -> Result<()> {
        for (place, body) in &self.new_things {
            let refusal = |why: String| anyhow!("{place}: {}", escape_for_terminal(&why));
            let mut body = body.clone();
            body["domain"] = json!(self.domain);
            let thing: Thing =
                serde_json::from_value(body).map_err(|error| refusal(error.to_string()))?;
            Stored::new(thing).map_err(|error| refusal(error.to_string()))?;
        }
        Ok(())
    }

    fn dry_run(&self, admin: &Admin) -> Result<()> {
        let mut changes = self.send(admin, true)?;
        let changed = changes.len();
        for (_, thing) in &self.new_things {
            changes.push(difference::changes(&Value::Null, thing));
        }
        print_changes(admin, &changes);
        for warning in self.retention_warnings(admin)? {
            output::warning(&warning);
        }
        eprintln!(
            "This was a dry run. Things to create: {}. To change: {}. Unchanged: {}.",
            count(self.new_things.len()),
            count(changed),
            count(self.selected - changed)
        );
        Ok(())
    }

    fn apply(&self, admin: &Admin) -> Result<Vec<Vec<Value>>> {
        let changes = self.send(admin, false)?;
        eprintln!(
            "Things changed: {}. Unchanged: {}.",
            count(changes.len()),
            count(self.selected - changes.len())
        );
        Ok(changes)
    }

    /// Sends the patches. Returns the changes of each thing that has any.
    fn send(&self, admin: &Admin, is_dry_run: bool) -> Result<Vec<Vec<Value>>> {
        let request = batches::Request {
            method: "PATCH",
            path: format!("{}?dry_run={is_dry_run}", paths::things(&self.domain)),
            max_items: MAX_PATCHES_PER_REQUEST,
        };
        let mut after = Vec::new();
        match batches::send(&admin.client, &request, &self.patches, &mut after) {
            Ok(()) => {}
            Err(error) if is_dry_run => return Err(error.context("nothing was changed")),
            Err(error) => {
                return Err(error.context(format!(
                    "at least {} of {} things were changed; run the command again for the others",
                    count(after.len()),
                    count(self.patches.len())
                )));
            }
        }
        let pairs = self.before.iter().zip(&after);
        let changes = pairs.map(|(old, new)| difference::changes(old, new));
        Ok(changes.filter(|changes| !changes.is_empty()).collect())
    }

    fn retention_warnings(&self, admin: &Admin) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for (_, patch) in &self.patches {
            let thing: Name = serde_json::from_value(patch["thing"].clone())?;
            let warnings = retention::warnings(admin, &self.domain, Some(&thing), patch)?;
            if !warnings.is_empty() {
                all.push(format!("{thing}: {}", warnings.join(" ")));
            }
        }
        Ok(all)
    }

    fn confirm_retentions(&self, admin: &Admin, yes: bool) -> Result<()> {
        let warnings = self.retention_warnings(admin)?;
        if warnings.is_empty() {
            return Ok(());
        }
        retention::confirm(&warnings.join("\n"), yes)
    }
}

fn print_changes(admin: &Admin, changes: &[Vec<Value>]) {
    if admin.json || !changes.is_empty() {
        admin.print_list(&changes.concat(), &CHANGE_COLUMNS);
    }
}
