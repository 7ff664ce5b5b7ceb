//! The users table.

use aws_sdk_dynamodb::types::AttributeValue;
use store::{
    Backoff, Change, Condition, Error, Page, PageRequest, ReadConsistency, Result, Store, Stored,
    Username, Write, entity,
    pagination::{self, ListSource},
    schema::Table,
};

use crate::{
    access::{Caller, Operator, Principal, UserAccess},
    deletion,
    id_records::IdRecord,
    memberships::{self, FormerAdmin},
    models::{
        User, credentials, issuer::mark_demoted, token::check_not_revoked,
        user::check_email_address,
    },
    tasks::PurgeUser,
    usernames,
};

pub async fn create(operator: &Operator, user: User) -> Result<Stored<User>> {
    if user.joined.is_some() {
        return Err(Error::invalid(
            "joined",
            "this is set when the user is created; leave it out",
        ));
    }
    check_email_address(user.email.as_deref())?;
    let store = &operator.caller.store;
    usernames::create(store, new_stored(store, user)?).await
}

/// The first version of a user.
pub fn new_stored(store: &Store, user: User) -> Result<Stored<User>> {
    Stored::new(User {
        joined: Some(format!("{:.0}", store.now())),
        ..user
    })
}

pub async fn insert(store: &Store, user: User) -> Result<Stored<User>> {
    entity::create(store, new_stored(store, user)?).await
}

/// In no particular order.
pub async fn list(operator: &Operator, request: &PageRequest) -> Result<Page<Stored<User>>> {
    pagination::list_entities(
        &operator.caller.store,
        ListSource::Scan(Table::Users),
        request,
        |_| true,
    )
    .await
}

pub async fn get(account: &UserAccess) -> Result<Stored<User>> {
    entity::load(&account.caller.store, &User::key(&account.username)).await
}

pub async fn update(account: &UserAccess, change: impl Change<User>) -> Result<Stored<User>> {
    let caller = &account.caller;
    let checked = |old: &Stored<User>| {
        let new = change(old)?;
        if new.email != old.value.email {
            check_email_address(new.email.as_deref())?;
        }
        if new.operator != old.value.operator {
            caller.require_operator("change `operator`")?;
            if caller.is_user(&account.username) {
                return Err(lockout("give up their own `operator` flag"));
            }
        }
        Ok(new)
    };
    let mut backoff = Backoff::default();
    loop {
        let old = get(account).await?;
        let mut new = old.next_version(checked(&old)?)?;
        let is_demotion = old.value.operator && !new.value.operator;
        let mut writes = Vec::new();
        if is_demotion {
            new = mark_demoted(new);
            writes.extend(still_operator(caller));
        }
        writes.push(new.conditional_put(Some(&old)));
        if caller.store.commit(writes).await? {
            return Ok(new.with_extra_shown(false));
        }
        if is_demotion {
            expect_still_operator(caller).await?;
        }
        backoff.wait().await?;
    }
}

/// Refused while the user is some domain's only admin.
pub async fn delete(
    operator: &Operator,
    username: &Username,
    allow: impl Fn(&Stored<User>) -> Result<()>,
) -> Result<Vec<FormerAdmin>> {
    if operator.caller.is_user(username) {
        return Err(lockout("delete themselves"));
    }
    let store = &operator.caller.store;
    let mut backoff = Backoff::default();
    let mut former_admins = Vec::new();
    loop {
        let user = entity::load(store, &User::key(username)).await?;
        allow(&user)?;
        former_admins
            .extend(memberships::remove_from_administered_domains(&operator.caller, &user).await?);
        // Becoming an admin changes the user's version, so this fails if that happened meanwhile.
        let purge = PurgeUser {
            username: username.clone(),
            id: user.id().to_owned(),
        };
        let writes = Vec::from_iter(still_operator(&operator.caller));
        if deletion::commit_deletion(store, &user, &purge, writes).await? {
            return Ok(former_admins);
        }
        expect_still_operator(&operator.caller).await?;
        backoff.wait().await?;
    }
}

/// Of two operators who remove each other at once, one fails on this.
fn still_operator(caller: &Caller) -> Option<Write> {
    let Principal::User(user) = &caller.principal else {
        return None;
    };
    let is_operator = Condition::Equals("operator", AttributeValue::Bool(true));
    Some(Write::check(
        user.key(),
        Condition::All(vec![user.live_condition(), is_operator]),
    ))
}

/// For after a failed transaction. If [`still_operator`] was its cause, no retry can succeed.
async fn expect_still_operator(caller: &Caller) -> Result<()> {
    let Principal::User(user) = &caller.principal else {
        return Ok(());
    };
    let current = entity::find::<User>(&caller.store, &user.key()).await?;
    if current.is_some_and(|current| {
        current.is_live() && current.id() == user.id() && current.value.operator
    }) {
        return Ok(());
    }
    Err(Error::forbidden(
        "you are no longer an operator: another operator has just demoted or deleted you",
    ))
}

fn lockout(what: &str) -> Error {
    Error::Conflict {
        code: "lockout",
        detail: format!("operators cannot {what}; ask another operator"),
    }
}

/// A live user with their credentials, by a consistent read.
pub async fn find_user(store: &Store, username: &Username) -> Result<Option<Stored<User>>> {
    let key = User::key(username);
    match entity::find::<User>(store, &key)
        .await?
        .filter(Stored::is_live)
    {
        Some(user) if credentials::lacks_credentials(&user) => Ok(Some(
            IdRecord::read(store, &key, ReadConsistency::Consistent)
                .await?
                .restore_credentials(user),
        )),
        other => Ok(other),
    }
}

/// The account's user, for a change to how they sign in. The caller's own token is checked again without the
/// cache, so that it cannot leave a successor in the seconds after a reset.
pub async fn load_account(account: &UserAccess) -> Result<Stored<User>> {
    let user = find_user(&account.caller.store, &account.username)
        .await?
        .ok_or(Error::NotFound("user"))?;
    if account.caller.is_user(&account.username) {
        check_not_revoked(&account.caller.token, &user)?;
    }
    Ok(user)
}
