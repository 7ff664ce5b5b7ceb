//! Consistent reads of who is a member of which domain.

use store::{ReadConsistency, Result, Store, Stored};

use crate::{
    foreign_roles::{self, map_foreign_role},
    models::{Domain, Membership, Role, User, membership},
};

/// A user and their membership of one domain, read consistently.
pub(super) struct MemberLookup {
    /// `None` if the user is missing or marked as deleted.
    pub user: Option<Stored<User>>,
    /// The item that has the membership's key, even if it is left over from a deleted user or has an unknown role.
    pub item: Option<Stored<Membership>>,
    /// The same item, if it gives the user a role.
    pub member: Option<Stored<Membership>>,
}

impl MemberLookup {
    pub async fn read(store: &Store, domain: &Stored<Domain>, username: &str) -> Result<Self> {
        let user_key = User::key(username);
        let item_key = Membership::key(&domain.value.domain, username);
        let keys = vec![user_key.clone(), item_key.clone()];
        let mut found = store.get_many(keys, ReadConsistency::Consistent).await?;
        let user = found.remove(&user_key).and_then(Stored::decode);
        let item = found.remove(&item_key).and_then(Stored::decode);
        let item = map_foreign_role(store, item).await?;
        let member = item
            .clone()
            .filter(|item| membership::grants_access(item, domain, user.as_ref()));
        Ok(Self {
            user: user.filter(Stored::is_live),
            item,
            member,
        })
    }

    pub fn is_admin(&self) -> bool {
        let role = self.member.as_ref().map(|member| member.value.role);
        role == Some(Role::Admin)
    }

    /// The membership, even if its role is unknown and gives no access: `thingstead init` could map that role later.
    pub fn removable(self, domain: &Stored<Domain>) -> Option<Stored<Membership>> {
        let Self { user, item, member } = self;
        let is_roleless = |item: &Stored<Membership>| membership::unknown_role(item).is_some();
        let roleless = item.filter(|item| {
            is_roleless(item) && membership::matches_ids(item, domain, user.as_ref())
        });
        // An unknown role is in `extra`, which is shown so that the audit entry records the role.
        member.or(roleless.map(|item| item.with_extra_shown(true)))
    }
}

/// The user's current memberships of the named domains. The names can come from an index that lags.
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
    let all_keys = names.iter().flat_map(keys).collect();
    let mut found = store
        .get_many(all_keys, ReadConsistency::Consistent)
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
