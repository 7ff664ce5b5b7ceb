//! Collects what `init` must ask about the users, domains, memberships and things that other tools
//! wrote.

use std::collections::{BTreeMap, BTreeSet};

use shared::{
    access::System,
    metrics::time_index,
    models::{Domain, Membership, Role, Thing, User, membership},
};
use store::{Entity, Error, Item, Key, Name, Result, Store, Stored, entity, schema::Table};

use super::wait::retry_while_unavailable;

/// An attribute that another tool wrote under a name that Thingstead also uses. It has no effect
/// until the user confirms it.
#[derive(Debug, Clone)]
pub struct UnconfirmedAttribute {
    key: Key,
    pub attribute: &'static str,
    /// The attribute's value, as JSON.
    pub value: String,
}

/// The attributes and roles whose meaning the user must confirm.
#[derive(Debug, Default)]
pub struct AttributeReview {
    /// Users whose item has another tool's `operator: true`.
    pub operators: Vec<UnconfirmedAttribute>,
    /// Settings of domains and things that another tool wrote, such as `disabled`.
    pub settings: Vec<UnconfirmedAttribute>,
    /// Role names that Thingstead does not know, each with its number of memberships.
    pub foreign_roles: BTreeMap<String, usize>,
    /// All role names among each domain's members, known or not.
    pub(super) roles: BTreeMap<Name, BTreeSet<String>>,
    /// Users whose item was last written by release 0.1.0. Until the item is marked, a script could
    /// still make the user an operator by setting `operator`.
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
                value: attribute_as_json(entity, attribute),
            })
    }

    /// The username, for a user's attribute.
    pub fn name(&self) -> &str {
        &self.key.partition
    }

    /// Names the attribute's owner for a message, such as "the thing `pump` in `acme`".
    pub fn describe_entity(&self) -> String {
        match self.key.table {
            Table::Users => format!("the user `{}`", self.key.partition),
            Table::Domains => format!("the domain `{}`", self.key.partition),
            _ => format!("the thing `{}` in `{}`", self.key.sort, self.key.partition),
        }
    }

    /// Records whether the attribute takes effect. The attribute itself is not changed.
    pub async fn save_answer(&self, system: &System, applies: bool) -> Result<()> {
        match self.key.table {
            Table::Users => self.answer_as::<User>(system.store(), applies).await,
            Table::Domains => self.answer_as::<Domain>(system.store(), applies).await,
            _ => self.answer_as::<Thing>(system.store(), applies).await,
        }
    }

    async fn answer_as<T: Entity>(&self, store: &Store, applies: bool) -> Result<()> {
        let old = retry_while_unavailable(|| entity::load::<T>(store, &self.key)).await?;
        let new = old
            .with_confirmation(self.attribute, applies)
            .filter(|_| attribute_as_json(&old, self.attribute) == self.value);
        if let Some(new) = new {
            let mut writes = vec![new.conditional_put(Some(&old))];
            if applies && self.attribute == "time_index" {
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

fn attribute_as_json<T: Entity>(entity: &Stored<T>, attribute: &str) -> String {
    serde_json::to_string(&entity.unparsed_property(attribute)).unwrap_or_default()
}

fn live<T: Entity>(item: &Item) -> Option<Stored<T>> {
    Stored::decode(item.clone()).filter(Stored::is_live)
}

impl AttributeReview {
    /// Records one scanned item. Returns a problem to show to the user, if the item has any.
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
        // Decoding adds the mark if it is missing, so an unmarked item differs from its decoded
        // form.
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
                    .map_or_else(|| domain.value.timezone.to_string(), |_| attribute_as_json(domain, "timezone"))
            )
        })
    }

    fn note_membership(&mut self, membership: &Stored<Membership>) {
        let role_name = membership::unknown_role(membership)
            .unwrap_or_else(|| membership.value.role.to_string());
        if Role::from_name(&role_name).is_none() {
            *self.foreign_roles.entry(role_name.clone()).or_default() += 1;
        }
        self.roles
            .entry(membership.value.domain.clone())
            .or_default()
            .insert(role_name);
    }

    /// Marks the users from release 0.1.0. This stores which of them are operators, so that a
    /// script cannot promote any others.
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
