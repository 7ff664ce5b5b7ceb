//! Keeps the [index](store::alias_index) of things' aliases, and the mark on the domain that says whether to use it.

use store::{
    Entity, Error, Name, Result, Store, Stored, UpdateAction, Write,
    alias_index::{Aliased, EntityChange, IndexChange},
    entity, text,
};

use crate::models::{
    Domain, Thing,
    marks::{HAS_ALIASES, may_have_aliases},
};

pub type ThingChange<'a> = EntityChange<'a, Thing>;

impl Aliased for Thing {
    fn name(&self) -> &Name {
        &self.thing
    }

    fn aliases(&self) -> &[Name] {
        &self.aliases
    }
}

/// The writes that bring the index in line with `changes`, to be committed together with them. Fails with a conflict if
/// an alias would belong to two things, or be a live thing's name. If the commit fails, call this again.
///
/// Pass all the things that the transaction changes, and write each of them on condition that it is still `old`. One
/// thing can then take over the name and the aliases of another that is deleted.
///
/// An added alias takes two writes, a removed alias one, and a created thing one. The domain's first alias also writes
/// the domain's item. Without aliases in the changes or in the domain, nothing is read or written.
pub async fn index_writes(
    store: &Store,
    domain: &Stored<Domain>,
    changes: &[ThingChange<'_>],
) -> Result<Vec<Write>> {
    let change = IndexChange::new(changes, !may_have_aliases(domain))?;
    let records = Domain::records(store, domain);
    let mut writes = Box::pin(change.writes::<Thing>(&records)).await?;
    if change.adds_alias() {
        writes.extend(mark_domain(store, domain).await?);
    }
    Ok(writes)
}

/// The write that makes requests look up aliases, unless the domain has that mark already. The mark is never removed.
pub async fn mark_domain(store: &Store, domain: &Stored<Domain>) -> Result<Option<Write>> {
    if domain.item.contains_key(HAS_ALIASES) {
        return Ok(None);
    }
    let current = entity::current::<Domain>(store, domain.key()).await?;
    let current = current.filter(|current| current.id() == domain.id());
    let current = current.ok_or(Error::NotFound(Domain::KIND))?;
    let mut updates = current.version_updates();
    updates.push(UpdateAction::set(HAS_ALIASES, text(store.now())));
    let write = Write::update(current.key(), updates).when(current.unchanged_condition());
    Ok((!current.item.contains_key(HAS_ALIASES)).then_some(write))
}
