//! Restores users, and decides whether an existing user is the person that a backup means.
//!
//! A username proves nothing on another installation, or after its user was deleted. An email
//! address proves nothing either, because anyone can set any address. So a backup identifies each
//! member by a person id, which is derived from the user's random id. A user that a restore creates
//! keeps the person id of the original user.

use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use sha2::{Digest, Sha256};
use shared::{
    access::{Access, Operator, View},
    id_records, memberships,
    models::{Membership, Role, User},
    users,
};
use store::{
    Attempt, Error, Page, PageItem, PageRequest, ReadConsistency, Result, Store, Stored, Username,
    entity::{self, check_length},
    get_text, retry_on_conflict, text,
};
use utoipa::ToSchema;

use crate::entities;

/// The attribute of a restored user that holds the person id of the original user.
const PERSON: &str = "$person";

/// A member's username and person id.
#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Person)]
pub struct MemberIdentity {
    pub username: Username,
    /// The same for a user and for every copy of that user that a restore created. Null for a user
    /// that another tool created.
    #[schema(required)]
    pub person: Option<String>,
}

/// A user from a backup.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SavedUser {
    /// The person id that the backup has for the user.
    pub person: String,
    /// Whichever of the user's `name`, `email`, `preferences` and `joined` the backup has.
    #[schema(value_type = Object)]
    pub profile: Box<RawValue>,
}

/// What [`restore_user`] did.
pub enum RestoredUser {
    Created,
    /// The same person already has the username, and nothing was changed.
    AlreadyExists,
}

/// Returns `None` for a user without an id, which another tool created.
fn person_id(user: &Stored<User>) -> Option<String> {
    if let Some(inherited) = get_text(&user.item, PERSON) {
        return Some(inherited.to_owned());
    }
    if user.id().is_empty() {
        return None;
    }
    let hash = Sha256::digest(format!("person#{}", user.id()));
    Some(hex::encode(&hash[..16]))
}

/// Lists the person id of each of the domain's members, ordered by username. For admins.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<MemberIdentity>> {
    access.require_role(Role::Admin).await?;
    let members = memberships::list(access, request).await?;
    let user_key = |member: &Stored<Membership>| User::key(&member.value.username);
    let keys = members
        .items
        .iter()
        .map(|listed| user_key(&listed.item))
        .collect();
    let mut users = access
        .store()
        .get_many(keys, ReadConsistency::Consistent)
        .await?;
    let mut items = Vec::new();
    for PageItem { position, item } in members.items {
        let user = users
            .remove(&user_key(&item))
            .and_then(Stored::<User>::decode);
        let item = MemberIdentity {
            username: item.value.username,
            person: user.as_ref().and_then(person_id),
        };
        items.push(PageItem { position, item });
    }
    Ok(Page {
        items,
        next: members.next,
        unreadable: members.unreadable,
    })
}

/// Creates the user, never as an operator. Fails if a different person has the username.
pub async fn restore_user(
    operator: &Operator,
    username: &Username,
    saved: &SavedUser,
) -> Result<RestoredUser> {
    check_length("person", Some(&saved.person), 64).map_err(|error| Error::Invalid(vec![error]))?;
    let store = operator.caller().store();
    let overrides = [("username", json!(username)), ("operator", json!(false))];
    let user = entities::rebuild(&saved.profile, &overrides, |user| {
        users::new_stored(store, user)
    })?;
    let user = user.with_attribute(PERSON, text(&saved.person));
    retry_on_conflict(|| try_create(store, &user, &saved.person)).await
}

async fn try_create(
    store: &Store,
    user: &Stored<User>,
    person: &str,
) -> Result<Attempt<RestoredUser>> {
    let username = &user.value.username;
    if let Some(existing) = entity::find::<User>(store, &user.key()).await? {
        if existing.is_live() && person_id(&existing).as_deref() == Some(person) {
            return Ok(Attempt::Done(RestoredUser::AlreadyExists));
        }
        return Err(existing.conflict_error(username));
    }
    // Unlike a new username, a restored username may differ from another only in letter case,
    // because the original installation could have had both.
    let mut writes = vec![
        user.conditional_put(None),
        usernames::add_to_index(username),
    ];
    writes.extend(id_records::save_write(user));
    Ok(Attempt::done_if(
        store.commit(writes).await?,
        RestoredUser::Created,
    ))
}
