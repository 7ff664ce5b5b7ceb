//! Issues the key that a thing can get when it is created.

use store::{Result, Stored, Write};

use crate::{
    access::{Access, Caller, Principal},
    id_records,
    models::{Issuer, Secret, Thing, Token, TokenHolder},
};

/// The [`Token::issuer`] and [`Token::parent`] for a thing key that the caller issues. Both are `None` unless the
/// caller is a domain key: a thing key that a user issues does not depend on that user's role.
pub fn thing_key_origin(caller: &Caller) -> (Option<Issuer>, Option<String>) {
    match caller.principal {
        Principal::DomainKey { .. } => (caller.token.issuer.clone(), Some(caller.token.id.clone())),
        _ => (None, None),
    }
}

/// The writes that issue a key for a thing that is created in the same transaction.
pub(crate) fn first_key_writes<N>(
    access: &Access<N>,
    thing: &Stored<Thing>,
    secret: &Secret,
) -> Result<Vec<Write>> {
    let (issuer, parent) = thing_key_origin(&access.caller);
    let holder = TokenHolder::thing(&access.domain, thing);
    let token = Token {
        issuer,
        parent,
        ..Token::new(access.store(), secret, holder, None, None)
    };
    let mut writes = vec![token.put(access.store())?];
    writes.extend(id_records::save_write(thing));
    Ok(writes)
}
