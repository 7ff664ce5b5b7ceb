//! Tells whether a user is the person whom a backup means.
//!
//! A username proves nothing on another installation, or once its user was deleted. Nor does a mail address, which
//! anyone can set. So a backup names each member by a person id. It is derived from the user's random id, and a user
//! that a restore creates keeps the person id of the original.

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use sha2::{Digest, Sha256};
use shared::{
    access::{Access, Operator, View},
    id_records, memberships,
    models::{Membership, Role, User},
    usernames, users,
};
use store::{
    Backoff, Error, Page, PageItem, PageRequest, ReadConsistency, Result, Stored, Username,
    entity::{self, check_length},
    get_text, text,
};
use utoipa::ToSchema;

use crate::entities;

/// On a user that a restore created: the person id of the original.
const PERSON: &str = "$person";

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Person)]
pub struct MemberIdentity {
    pub username: Username,
    /// The same for a user and for the copies that restores made of it. Null for a user that another tool created.
    #[schema(required)]
    pub person: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedUser {
    /// The person id that the backup has for the user.
    pub person: String,
    /// The user's `name`, `email`, `preferences` and `joined`, as far as the backup has them.
    #[schema(value_type = Object)]
    pub profile: Box<RawValue>,
}

fn person_id(user: &Stored<User>) -> Option<String> {
    let inherited = get_text(&user.item, PERSON).map(str::to_owned);
    let derived = || hex::encode(&Sha256::digest(format!("person#{}", user.id()))[..16]);
    inherited.or_else(|| (!user.id().is_empty()).then(derived))
}

/// The person id of each of the domain's members, by username. For admins.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<MemberIdentity>> {
    access.require_role(Role::Admin).await?;
    let Page {
        items,
        next,
        unreadable,
    } = memberships::list(access, request).await?;
    let key = |member: &Stored<Membership>| User::key(&member.value.username);
    let keys = items.iter().map(|listed| key(&listed.item)).collect();
    let mut found = access
        .store()
        .get_many(keys, ReadConsistency::Consistent)
        .await?;
    let mut people = Vec::new();
    for PageItem {
        position,
        item: member,
    } in items
    {
        let user = found.remove(&key(&member)).and_then(Stored::<User>::decode);
        let person = MemberIdentity {
            username: member.value.username,
            person: user.as_ref().and_then(person_id),
        };
        people.push(PageItem {
            position,
            item: person,
        });
    }
    Ok(Page {
        items: people,
        next,
        unreadable,
    })
}

/// Creates the user, never as an operator. Returns `false` if that person has the username already, and refuses if
/// anyone else has it.
pub async fn restore_user(
    operator: &Operator,
    username: &Username,
    saved: &SavedUser,
) -> Result<bool> {
    check_length("person", Some(&saved.person), 64).map_err(|flaw| Error::Invalid(vec![flaw]))?;
    let store = operator.caller().store();
    let fixed = [("username", json!(username)), ("operator", json!(false))];
    let new = entities::rebuild(&saved.profile, &fixed, |user| {
        users::new_stored(store, user)
    })?;
    let new = new.with_attribute(PERSON, text(&saved.person));
    let mut backoff = Backoff::default();
    loop {
        if let Some(user) = entity::find::<User>(store, &new.key()).await? {
            let is_same = user.is_live() && person_id(&user).as_ref() == Some(&saved.person);
            return if is_same {
                Ok(false)
            } else {
                Err(user.conflict_error(username))
            };
        }
        // Unlike a new user, it may differ from another only in case, as the original could.
        let mut writes = vec![new.conditional_put(None), usernames::add_to_index(username)];
        writes.extend(id_records::save_write(&new));
        if store.commit(writes).await? {
            return Ok(true);
        }
        backoff.wait().await?;
    }
}
