//! Finds users by name, ignoring case, and creates users whose names are unique in that way.
//!
//! The users table is keyed by the exact name. An index item in the tokens table, keyed by the name in lower case,
//! lists the spellings that users have had. The index only says where to look: the users table decides who exists. The
//! worker adds the users that other tools have created.

use std::{collections::BTreeSet, sync::Arc};

use aws_sdk_dynamodb::types::AttributeValue;
use sha2::{Digest, Sha256};
use shared::{
    access::Operator,
    id_records::{self, IdRecord},
    models::{Token, User, user::check_email_address},
    users,
};
use store::{
    Attempt, Condition, Error, Item, Key, ReadConsistency, Result, Store, Stored, UpdateAction,
    Username, Write, entity::VERSION, random_id, retry_on_conflict, text,
};

/// The attribute of an index item: a set of patterns from [`capitals`].
const SPELLINGS: &str = "spellings";

fn index_key(username: &str) -> Key {
    let hash = Sha256::digest(username.to_ascii_lowercase());
    Token::key(&format!("username#{}", hex::encode(&hash[..16])))
}

/// The name's pattern of capitals: `1` for a capital letter and `0` for any other character. The index stores this
/// pattern and not the name, because the index item outlives the user.
fn capitals(username: &str) -> String {
    let flag = |c: char| if c.is_ascii_uppercase() { '1' } else { '0' };
    username.chars().map(flag).collect()
}

fn with_capitals(username: &str, capitals: &str) -> String {
    let spell = |(letter, flag): (char, char)| match flag {
        '1' => letter.to_ascii_uppercase(),
        _ => letter.to_ascii_lowercase(),
    };
    username
        .chars()
        .zip(capitals.chars().chain(std::iter::repeat('0')))
        .map(spell)
        .collect()
}

/// Capitalises each word before any `@`, as in `Pat.Lee@example.com`.
fn title_case(username: &str) -> String {
    let local_part = username.split('@').next().unwrap_or_default();
    let flag_after = |c: char| if c.is_ascii_alphanumeric() { '0' } else { '1' };
    let later_flags: String = local_part.chars().map(flag_after).collect();
    with_capitals(username, &format!("1{later_flags}"))
}

fn indexed_patterns(index: Option<&Arc<Item>>) -> &[String] {
    index
        .and_then(|item| item.get(SPELLINGS)?.as_ss().ok())
        .map_or(&[], Vec::as_slice)
}

/// Adds the name's spelling to the index.
pub fn add_to_index(username: &str) -> Write {
    let spelling = AttributeValue::Ss(vec![capitals(username)]);
    let add_spelling = UpdateAction::Add(SPELLINGS, spelling);
    let new_version = UpdateAction::set(VERSION, text(random_id()));
    Write::update(index_key(username), vec![add_spelling, new_version])
}

/// The users whose names equal a given name when case is ignored.
pub struct UsernameMatches {
    username: Username,
    /// Includes users who are marked as deleted.
    users: Vec<Stored<User>>,
    index_version: Option<AttributeValue>,
}

impl UsernameMatches {
    /// Makes the same two calls whether or not the user exists, so that the timing does not reveal it.
    pub async fn find(store: &Store, username: &Username) -> Result<Self> {
        let index = store
            .get_many(vec![index_key(username)], ReadConsistency::Consistent)
            .await?
            .into_values()
            .next();
        // The worker does not index lower-case names. The other common spellings are tried in case it has not run yet.
        let mut spellings = BTreeSet::from([
            username.to_string(),
            username.to_ascii_lowercase(),
            username.to_ascii_uppercase(),
            with_capitals(username, "1"),
            title_case(username),
        ]);
        for pattern in indexed_patterns(index.as_ref()) {
            spellings.insert(with_capitals(username, pattern));
        }

        let user_keys: Vec<Key> = spellings
            .iter()
            .map(|spelling| User::key(spelling))
            .collect();
        let keys = user_keys
            .iter()
            .flat_map(|key| [key.clone(), id_records::key(key)])
            .collect();
        let found = store.get_many(keys, ReadConsistency::Consistent).await?;
        let user = |key: &Key| {
            let user = Stored::decode(found.get(key)?.clone())?;
            Some(IdRecord::new(found.get(&id_records::key(key))).restore_credentials(user))
        };
        Ok(Self {
            username: username.clone(),
            users: user_keys.iter().filter_map(user).collect(),
            index_version: index.and_then(|item| item.get(VERSION).cloned()),
        })
    }

    fn exact(&self) -> Option<&Stored<User>> {
        self.users
            .iter()
            .find(|user| user.value.username == self.username)
    }

    fn live(&self) -> impl Iterator<Item = &Stored<User>> {
        self.users.iter().filter(|user| user.is_live())
    }

    /// The live user with exactly that name, or else the only live user that matches.
    pub fn best_match(&self) -> Option<&Stored<User>> {
        let only = self.live().next().filter(|_| self.live().count() == 1);
        self.exact().filter(|user| user.is_live()).or(only)
    }

    /// The error for creating a user with this name. `None` if the name is free.
    pub fn conflict(&self) -> Option<Error> {
        if let Some(user) = self.exact() {
            return Some(user.conflict_error(&self.username));
        }
        let other = &self.live().next()?.value.username;
        let detail = format!(
            "the user `{other}` exists already, and `{}` differs only in case",
            self.username
        );
        Some(Error::Conflict {
            code: "exists",
            detail,
        })
    }

    /// The write for the transaction that creates the user. If two spellings are created at once, it fails for one.
    pub fn reserve_name(&self) -> Write {
        add_to_index(&self.username).when(Condition::unchanged(VERSION, self.index_version.clone()))
    }
}

/// Creates a user, unless another user has that name in any mix of upper and lower case.
pub async fn create_user(operator: &Operator, user: User) -> Result<Stored<User>> {
    if user.joined.is_some() {
        return Err(Error::invalid(
            "joined",
            "this is set when the user is created; leave it out",
        ));
    }
    check_email_address(user.email.as_deref())?;
    let store = operator.caller().store();
    let user = users::new_stored(store, user)?;
    retry_on_conflict(|| async {
        let matches = UsernameMatches::find(store, &user.value.username).await?;
        if let Some(conflict) = matches.conflict() {
            return Err(conflict);
        }
        let mut writes = vec![user.conditional_put(None), matches.reserve_name()];
        writes.extend(id_records::save_write(&user));
        Ok(Attempt::done_if(store.commit(writes).await?, ()))
    })
    .await?;
    Ok(user)
}

/// Adds to the index each name that has a capital letter and is not listed yet.
pub async fn add_missing(store: &Store, mut names: Vec<&str>) -> Result<()> {
    names.retain(|name| name.bytes().any(|byte| byte.is_ascii_uppercase()));
    let keys = names.iter().map(|name| index_key(name)).collect();
    let index = store.get_many(keys, ReadConsistency::Consistent).await?;
    names.retain(|name| !indexed_patterns(index.get(&index_key(name))).contains(&capitals(name)));
    store
        .write_each(names.into_iter().map(add_to_index).collect())
        .await
}
