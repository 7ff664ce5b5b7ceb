//! Finds the members whom a mail channel reaches, and the notices that each of them may see.
//!
//! Nothing here is stored with the channel, so a change of members, roles, scopes or labels applies
//! to the next mail.

use std::collections::{BTreeMap, BTreeSet};

use shared::{
    foreign_roles::map_foreign_role,
    models::{Domain, Membership, Scope, Thing, User, membership::grants_access},
};
use store::{Name, Query, ReadConsistency, Result, Store, Stored, Username, schema::Table};

use crate::{channel::Channel, notice::Notice};

/// A member whom a mail channel selects.
pub(crate) struct Recipient {
    pub username: Username,
    pub address: Option<String>,
    pub scope: Option<Scope>,
}

/// The members that a mail channel's `to` and `roles` select.
pub(crate) struct MailingList<'a> {
    pub store: &'a Store,
    pub domain: &'a Stored<Domain>,
    pub channel: &'a Channel,
}

impl MailingList<'_> {
    /// All recipients, in order of username.
    pub async fn everyone(&self) -> Result<Vec<Recipient>> {
        self.read_users(self.memberships().await?).await
    }

    /// `None` if the channel does not select this user, or no longer does.
    pub async fn find(&self, username: &Username) -> Result<Option<Recipient>> {
        let memberships = self.memberships_of(vec![username]).await?;
        Ok(self.read_users(memberships).await?.pop())
    }

    /// The recipients who may see the notice and have an address. `None` if that is nobody for
    /// another reason than their scopes, which an admin has to put right.
    pub async fn audience_of(&self, notice: &Notice) -> Result<Option<Vec<Username>>> {
        let memberships = self.memberships().await?;
        let is_anyone_selected = !memberships.is_empty();
        let labels = ThingLabels::read(self.store, &[notice]).await?;
        let mut allowed = Vec::new();
        for membership in memberships {
            if labels.allow(membership.value.scope.as_ref(), notice)? {
                allowed.push(membership);
            }
        }
        if is_anyone_selected && allowed.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let mut recipients = self.read_users(allowed).await?;
        recipients.retain(|recipient| recipient.address.is_some());
        let usernames = Vec::from_iter(recipients.into_iter().map(|found| found.username));
        Ok((!usernames.is_empty()).then_some(usernames))
    }

    async fn memberships(&self) -> Result<Vec<Stored<Membership>>> {
        if self.channel.roles.is_empty() {
            return self.memberships_of(self.channel.to.iter().collect()).await;
        }
        let query = Query::new(Table::Memberships, &self.domain.value.domain);
        let items = self.store.query_all(query).await?;
        self.selected(items.into_iter().filter_map(Stored::decode).collect())
            .await
    }

    async fn memberships_of(&self, usernames: Vec<&Username>) -> Result<Vec<Stored<Membership>>> {
        let key_of = |username: &Username| Membership::key(&self.domain.value.domain, username);
        let keys = usernames.into_iter().map(key_of).collect();
        let found = self
            .store
            .get_many(keys, ReadConsistency::Consistent)
            .await?;
        self.selected(found.into_values().filter_map(Stored::decode).collect())
            .await
    }

    async fn selected(&self, found: Vec<Stored<Membership>>) -> Result<Vec<Stored<Membership>>> {
        let mut memberships = Vec::new();
        for membership in found {
            memberships.extend(map_foreign_role(self.store, Some(membership)).await?);
        }
        memberships.retain(|membership| {
            self.channel.to.contains(&membership.value.username)
                || self.channel.roles.contains(&membership.value.role)
        });
        memberships.sort_by(|a, b| a.value.username.cmp(&b.value.username));
        Ok(memberships)
    }

    /// Reads the members' addresses, and leaves out the memberships that give no access.
    async fn read_users(&self, memberships: Vec<Stored<Membership>>) -> Result<Vec<Recipient>> {
        let key_of = |membership: &Stored<Membership>| User::key(&membership.value.username);
        let keys = memberships.iter().map(key_of).collect();
        let mut users = self
            .store
            .get_many(keys, ReadConsistency::Consistent)
            .await?;
        let recipients = memberships.into_iter().filter_map(|membership| {
            let user = users
                .remove(&key_of(&membership))
                .and_then(Stored::<User>::decode);
            grants_access(&membership, self.domain, user.as_ref()).then(|| Recipient {
                username: membership.value.username.clone(),
                address: user.and_then(|user| user.value.email),
                scope: membership.value.scope.clone(),
            })
        });
        Ok(recipients.collect())
    }
}

/// The present labels of the things that some notices are about.
#[derive(Default)]
pub(crate) struct ThingLabels(BTreeMap<Name, BTreeMap<String, String>>);

impl ThingLabels {
    pub async fn read(store: &Store, notices: &[&Notice]) -> Result<Self> {
        let mut names = BTreeSet::new();
        for notice in notices {
            let alert = notice.alert()?;
            names.insert((alert.domain, alert.thing));
        }
        let keys = Vec::from_iter(names.iter().map(|(domain, name)| Thing::key(domain, name)));
        let found = store.get_many(keys, ReadConsistency::Consistent).await?;
        let things = found.into_values().filter_map(Stored::<Thing>::decode);
        let labels = things.map(|thing| (thing.value.thing, thing.value.labels));
        Ok(Self(labels.collect()))
    }

    /// Whether a member with this scope may see the notice.
    pub fn allow(&self, scope: Option<&Scope>, notice: &Notice) -> Result<bool> {
        let Some(scope) = scope else {
            return Ok(true);
        };
        let alert = notice.alert()?;
        let no_labels = BTreeMap::new();
        let labels = self.0.get(&alert.thing).unwrap_or(&no_labels);
        Ok(alert.is_within(scope, labels) && scope.time_range().contains(notice.at))
    }
}
