//! Creates, lists, reads, updates and deletes users. The model is [`User`].
//!
//! An operator creates users through the `usernames` crate, which also keeps names from differing only in case.

use aws_sdk_dynamodb::types::AttributeValue;
use futures_util::lock::Mutex;
use store::{
    Attempt, Change, Condition, Error, Page, PageRequest, ReadConsistency, Result, Store, Stored,
    Username, Write, entity,
    pagination::{self, ListSource},
    retry_on_conflict,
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
};

/// Checks a new user and builds their item. Nothing is written yet.
pub fn new_stored(store: &Store, user: User) -> Result<Stored<User>> {
    Stored::new(User {
        joined: Some(format!("{:.0}", store.now())),
        ..user
    })
}

/// Creates a user without checking the caller, the email address, or names that differ only in case.
pub async fn insert(store: &Store, user: User) -> Result<Stored<User>> {
    entity::create(store, new_stored(store, user)?).await
}

/// Lists all users, in no particular order.
pub async fn list(operator: &Operator, request: &PageRequest) -> Result<Page<Stored<User>>> {
    let source = ListSource::Scan(Table::Users);
    pagination::list_entities(&operator.caller.store, source, request, |_| true).await
}

pub async fn get(account: &UserAccess) -> Result<Stored<User>> {
    entity::load(&account.caller.store, &User::key(&account.username)).await
}

/// Applies `change` to the user. Only another operator may change a user's `operator` flag.
pub async fn update(account: &UserAccess, change: impl Change<User>) -> Result<Stored<User>> {
    let caller = &account.caller;
    let checked_change = |old: &Stored<User>| {
        let new = change(old)?;
        if new.email != old.value.email {
            check_email_address(new.email.as_deref())?;
        }
        if new.operator != old.value.operator {
            caller.require_operator("change `operator`")?;
            if caller.is_user(&account.username) {
                return Err(lockout_error("give up their own `operator` flag"));
            }
        }
        Ok(new)
    };
    retry_on_conflict(|| async {
        let old = get(account).await?;
        let mut new = old.next_version(checked_change(&old)?)?;
        let is_demotion = old.value.operator && !new.value.operator;
        let mut writes = Vec::new();
        if is_demotion {
            new = mark_demoted(new);
            writes.extend(still_operator_check(caller));
        }
        writes.push(new.conditional_put(Some(&old)));
        if caller.store.commit(writes).await? {
            return Ok(Attempt::Done(new.with_extra_shown(false)));
        }
        if is_demotion {
            require_still_operator(caller).await?;
        }
        Ok(Attempt::Conflict)
    })
    .await
}

/// Marks the user as deleted, unless `precondition` fails or the user is the only admin of a domain.
pub async fn delete(
    operator: &Operator,
    username: &Username,
    precondition: impl Fn(&Stored<User>) -> Result<()>,
) -> Result<Vec<FormerAdmin>> {
    let caller = &operator.caller;
    if caller.is_user(username) {
        return Err(lockout_error("delete themselves"));
    }
    // An attempt that ends in a conflict has still removed memberships, so the list is kept across attempts.
    let former_admins = Mutex::new(Vec::new());
    retry_on_conflict(|| async {
        let user = entity::load(&caller.store, &User::key(username)).await?;
        precondition(&user)?;
        let removed = memberships::remove_from_administered_domains(caller, &user).await?;
        former_admins.lock().await.extend(removed);
        let purge = PurgeUser {
            username: username.clone(),
            id: user.id().to_owned(),
        };
        let checks = Vec::from_iter(still_operator_check(caller));
        // Becoming an admin changes the user's version, so this is a conflict if that has happened meanwhile.
        let attempt = deletion::try_delete(&caller.store, &user, &purge, checks).await?;
        if matches!(attempt, Attempt::Conflict) {
            require_still_operator(caller).await?;
        }
        Ok(attempt)
    })
    .await?;
    Ok(former_admins.into_inner())
}

/// Checks in a transaction that the caller is still an operator. Of two operators who remove each other, one fails.
fn still_operator_check(caller: &Caller) -> Option<Write> {
    let Principal::User(user) = &caller.principal else {
        return None;
    };
    let is_operator = Condition::Equals("operator", AttributeValue::Bool(true));
    let condition = Condition::All(vec![user.live_condition(), is_operator]);
    Some(Write::check(user.key(), condition))
}

/// Stops the retries if a transaction has failed on [`still_operator_check`], because no retry could succeed.
async fn require_still_operator(caller: &Caller) -> Result<()> {
    let Principal::User(user) = &caller.principal else {
        return Ok(());
    };
    let current = entity::find::<User>(&caller.store, &user.key()).await?;
    let current = current.filter(|current| current.is_live() && current.id() == user.id());
    if current.is_some_and(|current| current.value.operator) {
        return Ok(());
    }
    Err(Error::forbidden(
        "you are no longer an operator: another operator has just demoted or deleted you",
    ))
}

fn lockout_error(action: &str) -> Error {
    Error::Conflict {
        code: "lockout",
        detail: format!("operators cannot {action}; ask another operator"),
    }
}

/// Reads a live user consistently. Credentials that a script has overwritten come from the user's id record.
pub async fn find_user(store: &Store, username: &Username) -> Result<Option<Stored<User>>> {
    let key = User::key(username);
    let user = entity::find::<User>(store, &key).await?;
    match user.filter(Stored::is_live) {
        Some(user) if credentials::lacks_credentials(&user) => {
            let record = IdRecord::read(store, &key, ReadConsistency::Consistent).await?;
            Ok(Some(record.restore_credentials(user)))
        }
        other => Ok(other),
    }
}

/// Reads the user before a change to how they sign in. A user's own token is checked again without the cache, so that a
/// token that a password reset has just revoked cannot create new credentials.
pub async fn load_account(account: &UserAccess) -> Result<Stored<User>> {
    let user = find_user(&account.caller.store, &account.username)
        .await?
        .ok_or(Error::NotFound("user"))?;
    if account.caller.is_user(&account.username) {
        check_not_revoked(&account.caller.token, &user)?;
    }
    Ok(user)
}
