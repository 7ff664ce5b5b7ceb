//! Creates, lists, reads, updates and deletes domains. The model is [`Domain`].

use store::{
    Attempt, Change, Error, Page, PageItem, PageRequest, Result, Store, Stored, Username, Write,
    entity,
    pagination::{self, ListSource},
    retry_on_conflict,
    schema::Table,
};

use crate::{
    access::{Access, Admin, Caller, Operator, Principal, View},
    audit_log::AuditLog,
    deletion, id_records, memberships,
    metrics::time_index,
    models::{Domain, Membership, Role, Scope, User},
    retention, rule_reviews,
    tasks::PurgeDomain,
};

/// Creates the domain together with its first admin, by default the caller. `build` makes the domain's item, and further
/// writes for the same transaction.
pub async fn create(
    operator: &Operator,
    domain: Domain,
    admin: Option<Username>,
    build: impl FnOnce(Domain) -> Result<(Stored<Domain>, Vec<Write>)>,
) -> Result<Stored<Domain>> {
    retention::check_confirmed(None, domain.retention, domain.confirm_retention)?;
    let admin = admin.as_ref().unwrap_or(&operator.username);
    let (new, related) = build(domain)?;
    let store = &operator.caller.store;
    insert_new(store, new, &related, admin, &operator.username).await
}

/// Creates the domain and its first admin without checking a caller. The audit log names `actor`.
pub async fn insert(
    store: &Store,
    domain: Domain,
    admin: &Username,
    actor: &str,
) -> Result<Stored<Domain>> {
    insert_new(store, Stored::new(domain)?, &[], admin, actor).await
}

/// Like [`insert`], for a domain whose item is already built. `related` is committed with it.
pub async fn insert_new(
    store: &Store,
    new: Stored<Domain>,
    related: &[Write],
    admin: &Username,
    actor: &str,
) -> Result<Stored<Domain>> {
    retry_on_conflict(|| async {
        if let Some(old) = entity::find::<Domain>(store, &new.key()).await? {
            return Err(old.conflict_error(&new.value.domain));
        }
        let user = entity::find(store, &User::key(admin)).await?;
        let Some(user) = user.filter(Stored::is_live) else {
            let detail = format!("there is no user `{admin}`; create it first");
            return Err(Error::invalid("admin", detail));
        };
        let membership = Membership::new_stored(&new, &user, Role::Admin)?;
        let stale_membership = entity::find(store, &membership.key()).await?;
        let mut writes = vec![
            new.conditional_put(None),
            membership.conditional_put(stale_membership.as_ref()),
            memberships::admins::record_admin_grant(store, &user, &new.value.domain),
        ];
        writes.extend(id_records::save_write(&new));
        writes.extend_from_slice(related);
        let log = AuditLog::for_actor(actor, store, &new);
        writes.extend(log.change_entry("domain", &new.value.domain, None, Some(&new))?);
        writes.extend(log.change_entry("membership", admin, None, Some(&membership))?);
        Ok(Attempt::done_if(store.commit(writes).await?, ()))
    })
    .await?;
    Ok(new)
}

/// Lists the caller's domains by name. An operator gets all domains, in no particular order.
pub async fn list(caller: &Caller, request: &PageRequest) -> Result<Page<Stored<Domain>>> {
    let page = list_with_scopes(caller, request).await?;
    Ok(page.map(|(domain, _)| domain))
}

/// Like [`list`], with the caller's scope in each domain.
pub async fn list_with_scopes(
    caller: &Caller,
    request: &PageRequest,
) -> Result<Page<(Stored<Domain>, Option<Scope>)>> {
    caller.require_unrestricted()?;
    match &caller.principal {
        Principal::User(user) if user.value.operator => {
            let source = ListSource::Scan(Table::Domains);
            let page =
                pagination::list_entities::<Domain>(&caller.store, source, request, |_| true)
                    .await?;
            Ok(page.map(|domain| (domain, None)))
        }
        Principal::User(user) => {
            let with_scope = |member: Stored<Membership>, domain| (domain, member.value.scope);
            memberships::page_for_user(&caller.store, user, request, with_scope).await
        }
        Principal::DomainKey { domain, role } if role.as_role().is_some() => {
            let only = PageItem {
                position: domain.value.domain.to_string(),
                item: (domain.clone(), caller.token.scope.clone()),
            };
            Ok(Page {
                items: vec![only],
                next: None,
                unreadable: 0,
            })
        }
        _ => Err(Error::forbidden("this key is only for readings")),
    }
}

pub async fn get(access: &Access<View>) -> Result<Stored<Domain>> {
    entity::load(access.store(), &Domain::key(access.domain_name())).await
}

/// Reads the domain consistently. `None` if it is missing or marked as deleted.
pub async fn find_live(store: &Store, domain: &str) -> Result<Option<Stored<Domain>>> {
    entity::current(store, Domain::key(domain)).await
}

/// Applies `change` to the domain. Only an operator may change `suspended` and the rate limits. `further_writes` gets
/// the old version, and returns writes for the same transaction.
pub async fn update(
    access: &Access<Admin>,
    change: impl Change<Domain>,
    further_writes: impl Fn(&Stored<Domain>) -> Result<Vec<Write>>,
) -> Result<Stored<Domain>> {
    let checked_change = |old: &Stored<Domain>| {
        let new = change(old)?;
        retention::check_confirmed(old.value.retention, new.retention, new.confirm_retention)?;
        if new.suspended != old.value.suspended {
            access.caller.require_operator("change `suspended`")?;
        }
        if new.max_per_minute != old.value.max_per_minute {
            access.caller.require_operator("change `max_per_minute`")?;
        }
        if new.max_units_per_minute != old.value.max_units_per_minute {
            access
                .caller
                .require_operator("change `max_units_per_minute`")?;
        }
        Ok(new)
    };
    let related_writes = |old: &Stored<Domain>, new: &mut Stored<Domain>| {
        let now = access.now();
        let mut writes = retention::on_domain_change(old, new, now)?;
        writes.extend(time_index::on_domain_change(&old.value, &new.value, now)?);
        writes.extend(rule_reviews::on_domain_change(old, new, now)?);
        writes.extend(further_writes(old)?);
        let log = access.audit_log();
        writes.extend(log.change_entry("domain", access.domain_name(), Some(old), Some(new))?);
        Ok(writes)
    };
    let key = Domain::key(access.domain_name());
    entity::update(access.store(), &key, checked_change, related_writes).await
}

/// Marks the domain as deleted, unless `precondition` fails. A job then purges everything in the domain.
pub async fn delete(
    access: &Access<Admin>,
    precondition: impl Fn(&Stored<Domain>) -> Result<()>,
) -> Result<()> {
    retry_on_conflict(|| async {
        let old = entity::load(access.store(), &Domain::key(access.domain_name())).await?;
        precondition(&old)?;
        let purge = PurgeDomain {
            domain: access.domain_name().clone(),
            id: old.id().to_owned(),
        };
        deletion::try_delete(access.store(), &old, &purge, Vec::new()).await
    })
    .await
}
