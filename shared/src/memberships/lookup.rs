//! Consistent reads of who is a member of which domain.

use store::{ReadConsistency, Result, Store, Stored};

use crate::{
    foreign_roles::{self, map_foreign_role},
    models::{Domain, Membership, User, membership},
};

/// A user's place in a domain, read consistently.
pub(super) struct MemberLookup {
    pub user: Option<Stored<User>>,
    /// Whatever item has the key, even one left by a deleted user.
    pub item: Option<Stored<Membership>>,
    pub member: Option<Stored<Membership>>,
}

impl MemberLookup {
    pub async fn read(store: &Store, domain: &Stored<Domain>, username: &str) -> Result<Self> {
        let user = User::key(username);
        let item = Membership::key(&domain.value.domain, username);
        let mut found = store
            .get_many(
                vec![user.clone(), item.clone()],
                ReadConsistency::Consistent,
            )
            .await?;
        let user = found.remove(&user).and_then(Stored::decode);
        let item = map_foreign_role(store, found.remove(&item).and_then(Stored::decode)).await?;
        let member = item
            .clone()
            .filter(|item| membership::grants_access(item, domain, user.as_ref()));
        Ok(Self {
            user: user.filter(Stored::is_live),
            item,
            member,
        })
    }

    /// The membership, even if its role is a word that gives no access. `init` could give that word a meaning later.
    pub fn removable(self, domain: &Stored<Domain>) -> Option<Stored<Membership>> {
        let Self { user, item, member } = self;
        let is_roleless = |item: &Stored<Membership>| membership::unknown_role(item).is_some();
        let roleless = item.filter(|item| {
            is_roleless(item) && membership::matches_ids(item, domain, user.as_ref())
        });
        // With `extra`, so that the audit log has the word.
        member.or(roleless.map(|item| item.with_extra_shown(true)))
    }
}

/// Those of the named domains that the user is in now. The index only says where to look: it can lag.
pub(super) async fn load_current_memberships(
    store: &Store,
    user: &Stored<User>,
    names: &[String],
) -> Result<Vec<(Stored<Membership>, Stored<Domain>)>> {
    let keys = |name: &String| {
        [
            Membership::key(name, &user.value.username),
            Domain::key(name),
        ]
    };
    let mut found = store
        .get_many(
            names.iter().flat_map(keys).collect(),
            ReadConsistency::Consistent,
        )
        .await?;
    let pairs = names.iter().map(keys).filter_map(|[membership, domain]| {
        Some((
            Stored::<Membership>::decode(found.remove(&membership)?)?,
            Stored::decode(found.remove(&domain)?)?,
        ))
    });
    let pairs: Vec<_> = pairs.collect();
    let mut confirmed = Vec::new();
    for (membership, domain) in pairs {
        let membership = foreign_roles::with_mapped_role(membership, store).await?;
        if membership::grants_access(&membership, &domain, Some(user)) {
            confirmed.push((membership, domain));
        }
    }
    Ok(confirmed)
}
