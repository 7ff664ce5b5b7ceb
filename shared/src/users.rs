//! The users table.

use aws_sdk_dynamodb::types::AttributeValue;
use store::{
    Backoff, Change, Condition, Error, Freshness, Page, PageRequest, Result, Store, Stored, Username, Write, entity,
    list::{self, Source},
    schema::Table,
};

use crate::{
    access::{Account, Caller, Operator, Who},
    deletion,
    id_records::IdRecord,
    memberships::{self, FormerAdmin},
    models::{User, credentials, issuer::demoted, token::check_not_ended, user::check_new_address},
    tasks::PurgeUser,
    usernames,
};

pub async fn create(operator: &Operator, user: User) -> Result<Stored<User>> {
    if user.joined.is_some() {
        return Err(Error::invalid("joined", "this is set when the user is created; leave it out"));
    }
    check_new_address(user.email.as_deref())?;
    let store = &operator.caller.store;
    usernames::create(store, fresh(store, user)?).await
}

/// The first version of a user.
pub fn fresh(store: &Store, user: User) -> Result<Stored<User>> {
    Stored::new(User { joined: Some(format!("{:.0}", store.now())), ..user })
}

pub async fn insert(store: &Store, user: User) -> Result<Stored<User>> {
    entity::create(store, fresh(store, user)?).await
}

/// In no particular order.
pub async fn list(operator: &Operator, request: &PageRequest) -> Result<Page<Stored<User>>> {
    list::entities(&operator.caller.store, Source::Scan(Table::Users), request, |_| true).await
}

pub async fn get(account: &Account) -> Result<Stored<User>> {
    entity::load(&account.caller.store, &User::key(&account.username)).await
}

pub async fn update(account: &Account, change: impl Change<User>) -> Result<Stored<User>> {
    let caller = &account.caller;
    let checked = |old: &Stored<User>| {
        let new = change(old)?;
        if new.email != old.value.email {
            check_new_address(new.email.as_deref())?;
        }
        if new.operator != old.value.operator {
            caller.need_operator("change `operator`")?;
            if caller.is(&account.username) {
                return Err(lockout("give up their own `operator` flag"));
            }
        }
        Ok(new)
    };
    let mut backoff = Backoff::default();
    loop {
        let old = get(account).await?;
        let mut new = old.changed(checked(&old)?)?;
        let is_demotion = old.value.operator && !new.value.operator;
        let mut writes = Vec::new();
        if is_demotion {
            new = demoted(new);
            writes.extend(still_operator(caller));
        }
        writes.push(new.put_over(Some(&old)));
        if caller.store.commit(writes).await? {
            return Ok(new.showing_extra(false));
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
    if operator.caller.is(username) {
        return Err(lockout("delete themselves"));
    }
    let (store, mut backoff) = (&operator.caller.store, Backoff::default());
    let mut former_admins = Vec::new();
    loop {
        let user = entity::load(store, &User::key(username)).await?;
        allow(&user)?;
        former_admins.extend(memberships::resign_everywhere(&operator.caller, &user).await?);
        // Becoming an admin changes the user's version, so this fails if that happened meanwhile.
        let purge = PurgeUser { username: username.clone(), id: user.id().to_owned() };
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
    let Who::User(user) = &caller.who else { return None };
    let is_operator = Condition::Equals("operator", AttributeValue::Bool(true));
    Some(Write::check(user.key(), Condition::All(vec![user.still_live(), is_operator])))
}

/// For after a failed transaction. If [`still_operator`] was its cause, no retry can succeed.
async fn expect_still_operator(caller: &Caller) -> Result<()> {
    let Who::User(user) = &caller.who else { return Ok(()) };
    let current = entity::find::<User>(&caller.store, &user.key()).await?;
    if current.is_some_and(|current| current.is_live() && current.id() == user.id() && current.value.operator) {
        return Ok(());
    }
    Err(Error::forbidden("you are no longer an operator: another operator has just demoted or deleted you"))
}

fn lockout(what: &str) -> Error {
    Error::Conflict { code: "lockout", detail: format!("operators cannot {what}; ask another operator") }
}

/// A live user with their credentials, by a consistent read.
pub async fn find_user(store: &Store, username: &Username) -> Result<Option<Stored<User>>> {
    let key = User::key(username);
    match entity::find::<User>(store, &key).await?.filter(Stored::is_live) {
        Some(user) if credentials::lacks_credentials(&user) => {
            Ok(Some(IdRecord::read(store, &key, Freshness::Consistent).await?.restore_credentials(user)))
        }
        other => Ok(other),
    }
}

/// The account's user, for a change to how they sign in. The caller's own token is checked again without the
/// cache, so that it cannot leave a successor in the seconds after a reset.
pub async fn load_account(account: &Account) -> Result<Stored<User>> {
    let user = find_user(&account.caller.store, &account.username).await?.ok_or(Error::NotFound("user"))?;
    if account.caller.is(&account.username) {
        check_not_ended(&account.caller.token, &user)?;
    }
    Ok(user)
}
