//! Finds users whatever the case in which their name is typed.
//!
//! The users table is keyed by the exact name. An index item in the tokens table, keyed by the name in lower case,
//! lists the spellings that users have had. It only says where to look: the users table decides who exists. The
//! worker adds the users that other tools made.

use std::{collections::BTreeSet, sync::Arc};

use aws_sdk_dynamodb::types::AttributeValue;
use sha2::{Digest, Sha256};
use store::{
    Backoff, Condition, Error, Item, Key, ReadConsistency, Result, Store, Stored, UpdateAction,
    Username, Write, entity::VERSION, random_id, text,
};

use crate::{
    id_records::{self, IdRecord},
    models::{Token, User},
};

/// A set of [`capitals`].
const SPELLINGS: &str = "spellings";

fn index_key(username: &str) -> Key {
    let hash = Sha256::digest(username.to_ascii_lowercase());
    Token::key(&format!("username#{}", hex::encode(&hash[..16])))
}

/// A `1` for each capital letter and a `0` for any other character. The index keeps this in place of the name,
/// because it outlives the user.
fn capitals(username: &str) -> String {
    username
        .chars()
        .map(|letter| {
            if letter.is_ascii_uppercase() {
                '1'
            } else {
                '0'
            }
        })
        .collect()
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
    let after_separators = local_part.chars().map(|before| {
        if before.is_ascii_alphanumeric() {
            '0'
        } else {
            '1'
        }
    });
    with_capitals(
        username,
        &String::from_iter(std::iter::once('1').chain(after_separators)),
    )
}

fn indexed(index: Option<&Arc<Item>>) -> &[String] {
    index
        .and_then(|item| item.get(SPELLINGS)?.as_ss().ok())
        .map_or(&[], Vec::as_slice)
}

/// Adds the name's spelling to the index.
pub fn add_to_index(username: &str) -> Write {
    let spelling = AttributeValue::Ss(vec![capitals(username)]);
    Write::update(
        index_key(username),
        vec![
            UpdateAction::Add(SPELLINGS, spelling),
            UpdateAction::set(VERSION, text(random_id())),
        ],
    )
}

/// The users whose names equal one name, case aside.
pub struct UsernameMatches {
    username: Username,
    /// Those that are being deleted too.
    users: Vec<Stored<User>>,
    index_version: Option<AttributeValue>,
}

impl UsernameMatches {
    /// It makes the same two calls whether or not anyone has the name.
    pub async fn find(store: &Store, username: &Username) -> Result<Self> {
        let index = store
            .get_many(vec![index_key(username)], ReadConsistency::Consistent)
            .await?
            .into_values()
            .next();
        // Lower case is never indexed by the worker, and the other common spellings are found before it has run.
        let mut spellings = BTreeSet::from([
            username.to_string(),
            username.to_ascii_lowercase(),
            username.to_ascii_uppercase(),
            with_capitals(username, "1"),
            title_case(username),
        ]);
        spellings.extend(
            indexed(index.as_ref())
                .iter()
                .map(|capitals| with_capitals(username, capitals)),
        );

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

    /// The user with exactly that name, or else the only one that matches.
    pub fn best_match(&self) -> Option<&Stored<User>> {
        let only = self.live().next().filter(|_| self.live().count() == 1);
        self.exact().filter(|user| user.is_live()).or(only)
    }

    /// Why no new user can have the name.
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

    /// For the transaction that creates the user. Of two spellings that are created at once, one fails on this.
    pub fn reserve_name(&self) -> Write {
        add_to_index(&self.username).when(Condition::unchanged(VERSION, self.index_version.clone()))
    }
}

/// Stores a new user, unless another has that name in any case.
pub(crate) async fn create(store: &Store, user: Stored<User>) -> Result<Stored<User>> {
    let mut backoff = Backoff::default();
    loop {
        let matches = UsernameMatches::find(store, &user.value.username).await?;
        if let Some(conflict) = matches.conflict() {
            return Err(conflict);
        }
        let mut writes = vec![user.conditional_put(None), matches.reserve_name()];
        writes.extend(id_records::save_write(&user));
        if store.commit(writes).await? {
            return Ok(user);
        }
        backoff.wait().await?;
    }
}

/// Adds those of the names that have a capital letter, and that the index lacks.
pub async fn add_missing(store: &Store, mut names: Vec<&str>) -> Result<()> {
    names.retain(|name| name.bytes().any(|byte| byte.is_ascii_uppercase()));
    let index = store
        .get_many(
            names.iter().map(|name| index_key(name)).collect(),
            ReadConsistency::Consistent,
        )
        .await?;
    names.retain(|name| !indexed(index.get(&index_key(name))).contains(&capitals(name)));
    store
        .write_each(names.into_iter().map(add_to_index).collect())
        .await
}
