//! What `init` asks about the users, domains, memberships and things that other tools wrote.

use std::collections::{BTreeMap, BTreeSet};

use shared::{
    access::System,
    metrics::time_index,
    models::{Domain, Membership, Role, Thing, User, membership},
};
use store::{Entity, Error, Item, Key, Name, Result, Store, Stored, entity, schema::Table};

use super::wait::retry_while_unavailable;

/// An attribute that has one of our names, and counts only once it is confirmed.
#[derive(Debug, Clone)]
pub struct UnconfirmedAttribute {
    key: Key,
    pub attribute: &'static str,
    /// As JSON.
    pub value: String,
}

#[derive(Debug, Default)]
pub struct AttributeReview {
    /// Users whose item has another tool's `operator: true`.
    pub operators: Vec<UnconfirmedAttribute>,
    /// The same for settings of domains and things, such as `disabled`.
    pub settings: Vec<UnconfirmedAttribute>,
    /// Role words that are not ours, with the number of memberships that have each.
    pub foreign_roles: BTreeMap<String, usize>,
    /// The role words of each domain's members, ours among them.
    pub(super) roles: BTreeMap<Name, BTreeSet<String>>,
    /// Users whom release 0.1.0 wrote last. Until they are marked, a script could set their `operator`.
    unmarked: Vec<Key>,
}

impl UnconfirmedAttribute {
    fn all_of<T: Entity>(entity: &Stored<T>) -> impl Iterator<Item = Self> {
        entity
            .unconfirmed_attributes()
            .into_iter()
            .map(|attribute| Self {
                key: entity.key(),
                attribute,
                value: shown(entity, attribute),
            })
    }

    /// The username, for a user's attribute.
    pub fn name(&self) -> &str {
        &self.key.partition
    }

    /// Such as "the thing `pump` in `acme`".
    pub fn describe_entity(&self) -> String {
        match self.key.table {
            Table::Users => format!("the user `{}`", self.key.partition),
            Table::Domains => format!("the domain `{}`", self.key.partition),
            _ => format!("the thing `{}` in `{}`", self.key.sort, self.key.partition),
        }
    }

    /// Records whether the attribute counts. The attribute itself stays as it is.
    pub async fn save_answer(&self, system: &System, counts: bool) -> Result<()> {
        match self.key.table {
            Table::Users => self.answer_as::<User>(system.store(), counts).await,
            Table::Domains => self.answer_as::<Domain>(system.store(), counts).await,
            _ => self.answer_as::<Thing>(system.store(), counts).await,
        }
    }

    async fn answer_as<T: Entity>(&self, store: &Store, counts: bool) -> Result<()> {
        let old = retry_while_unavailable(|| entity::load::<T>(store, &self.key)).await?;
        let new = old
            .with_confirmation(self.attribute, counts)
            .filter(|_| shown(&old, self.attribute) == self.value);
        if let Some(new) = new {
            let mut writes = vec![new.conditional_put(Some(&old))];
            if counts && self.attribute == "time_index" {
                writes.push(time_index::queue_backfill(
                    &self.name().parse().map_err(Error::storage)?,
                    store.now(),
                )?);
            }
            if retry_while_unavailable(|| store.commit(writes.clone())).await? {
                return Ok(());
            }
        }
        Err(Error::Conflict {
            code: "stale",
            detail: format!(
                "{} changed meanwhile; run this again",
                self.describe_entity()
            ),
        })
    }
}

fn shown<T: Entity>(entity: &Stored<T>, attribute: &str) -> String {
    serde_json::to_string(&entity.unparsed_property(attribute)).unwrap_or_default()
}

fn live<T: Entity>(item: &Item) -> Option<Stored<T>> {
    Stored::decode(item.clone()).filter(Stored::is_live)
}

impl AttributeReview {
    /// Takes note of one item. Returns what a person has to look at.
    pub(super) fn inspect_item(&mut self, table: Table, item: &Item) -> Option<String> {
        match table {
            Table::Users => self.note_user(live(item)?, item),
            Table::Domains => self.note_domain(&live(item)?),
            Table::Memberships => {
                self.note_membership(&live(item)?);
                None
            }
            Table::Things => {
                self.settings
                    .extend(UnconfirmedAttribute::all_of(&live::<Thing>(item)?));
                None
            }
            _ => None,
        }
    }

    fn note_user(&mut self, user: Stored<User>, item: &Item) -> Option<String> {
        self.operators.extend(UnconfirmedAttribute::all_of(&user));
        // Reading an item adds the mark that it lacks.
        let is_unmarked = *user.item != *item;
        if !is_unmarked || !user.has_version() {
            return None;
        }
        let finding = (user.value.operator && user.id().is_empty()).then(|| {
            let username = &user.value.username;
            format!(
                "the user `{username}`, whom another tool made, was an operator under the last release and stays \
                 one; if that is wrong, run `thingstead user update {username} --operator false`"
            )
        });
        self.unmarked.push(user.key());
        finding
    }

    fn note_domain(&mut self, domain: &Stored<Domain>) -> Option<String> {
        self.settings.extend(UnconfirmedAttribute::all_of(domain));
        let name = &domain.value.domain;
        domain.value.timezone.is_unknown().then(|| {
            format!(
                "the `timezone` of the domain `{name}`, {}, is not a time zone, so buckets and local times are \
                 refused; set one with `thingstead domain update {name} --timezone America/Los_Angeles` or the like",
                domain
                    .unparsed_property("timezone")
                    .map_or_else(|| domain.value.timezone.to_string(), |_| shown(domain, "timezone"))
            )
        })
    }

    fn note_membership(&mut self, membership: &Stored<Membership>) {
        let word = membership::unknown_role(membership)
            .unwrap_or_else(|| membership.value.role.to_string());
        if Role::from_name(&word).is_none() {
            *self.foreign_roles.entry(word.clone()).or_default() += 1;
        }
        self.roles
            .entry(membership.value.domain.clone())
            .or_default()
            .insert(word);
    }

    /// Stores who of the last release's users is an operator, so that no script can add to them.
    pub(super) async fn mark_users(&self, store: &Store) -> Result<()> {
        for key in &self.unmarked {
            if let Some(user) = retry_while_unavailable(|| entity::find::<User>(store, key)).await?
            {
                retry_while_unavailable(|| store.write(user.conditional_put(Some(&user)))).await?;
            }
        }
        Ok(())
    }
}
