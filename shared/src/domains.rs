//! The domains table: one item for each tenant.

use store::{
    Backoff, Change, Error, Page, PageItem, PageRequest, Result, Store, Stored, Username, entity,
    pagination::{self, ListSource},
    schema::Table,
};

use crate::{
    access::{Access, Admin, Caller, Operator, Principal, View},
    audit_log::AuditLog,
    deletion, id_records, memberships,
    metrics::time_index,
    models::{Domain, Membership, Role, User},
    retention, rule_reviews,
    tasks::PurgeDomain,
};

/// By a consistent read. `None` unless it is live.
pub async fn find_live(store: &Store, domain: &str) -> Result<Option<Stored<Domain>>> {
    entity::current(store, Domain::key(domain)).await
}

/// Creates the domain together with its first admin, by default the caller.
pub async fn create(
    operator: &Operator,
    domain: Domain,
    admin: Option<Username>,
) -> Result<Stored<Domain>> {
    retention::check_confirmed(None, domain.retention, domain.confirm_retention)?;
    insert(
        &operator.caller.store,
        domain,
        admin.as_ref().unwrap_or(&operator.username),
        &operator.username,
    )
    .await
}

pub async fn insert(
    store: &Store,
    domain: Domain,
    admin: &Username,
    actor: &str,
) -> Result<Stored<Domain>> {
    insert_new(store, Stored::new(domain)?, admin, actor).await
}

pub async fn insert_new(
    store: &Store,
    new: Stored<Domain>,
    admin: &Username,
    actor: &str,
) -> Result<Stored<Domain>> {
    let mut backoff = Backoff::default();
    loop {
        if let Some(old) = entity::find::<Domain>(store, &new.key()).await? {
            return Err(old.conflict_error(&new.value.domain));
        }
        let user = entity::find(store, &User::key(admin))
            .await?
            .filter(Stored::is_live);
        let user = user.ok_or_else(|| {
            Error::invalid(
                "admin",
                format!("there is no user `{admin}`; create it first"),
            )
        })?;
        let membership = Membership::new_stored(&new, &user, Role::Admin)?;
        let left_over = entity::find(store, &membership.key()).await?;
        let mut writes = vec![
            new.conditional_put(None),
            membership.conditional_put(left_over.as_ref()),
            memberships::admins::record_admin_grant(store, &user, &new.value.domain),
        ];
        writes.extend(id_records::save_write(&new));
        let log = AuditLog::for_actor(actor, store, &new);
        writes.extend(log.change_entry("domain", &new.value.domain, None, Some(&new))?);
        writes.extend(log.change_entry("membership", admin, None, Some(&membership))?);
        if store.commit(writes).await? {
            return Ok(new);
        }
        backoff.wait().await?;
    }
}

/// The caller's domains. An operator's are all, in no particular order.
pub async fn list(caller: &Caller, request: &PageRequest) -> Result<Page<Stored<Domain>>> {
    caller.require_unrestricted()?;
    match &caller.principal {
        Principal::User(user) if user.value.operator => {
            pagination::list_entities(
                &caller.store,
                ListSource::Scan(Table::Domains),
                request,
                |_| true,
            )
            .await
        }
        Principal::User(user) => {
            memberships::page_for_user(&caller.store, user, request, |_, domain| domain).await
        }
        Principal::DomainKey { domain, role } if role.as_role().is_some() => {
            let only = PageItem {
                position: domain.value.domain.to_string(),
                item: domain.clone(),
            };
            Ok(Page {
                items: vec![only],
                next: None,
                unreadable: 0,
            })
        }
        Principal::DomainKey { .. } | Principal::ThingKey { .. } => {
            Err(Error::forbidden("this key is only for readings"))
        }
    }
}

pub async fn get(access: &Access<View>) -> Result<Stored<Domain>> {
    entity::load(access.store(), &Domain::key(access.domain_name())).await
}

pub async fn update(access: &Access<Admin>, change: impl Change<Domain>) -> Result<Stored<Domain>> {
    let checked = |old: &Stored<Domain>| {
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
    entity::update(
        access.store(),
        &Domain::key(access.domain_name()),
        checked,
        |old, new| {
            let mut writes = retention::on_domain_change(old, new, access.now())?;
            writes.extend(time_index::on_domain_change(
                &old.value,
                &new.value,
                access.now(),
            )?);
            writes.extend(rule_reviews::on_domain_change(old, new, access.now())?);
            writes.extend(access.audit_log().change_entry(
                "domain",
                access.domain_name(),
                Some(old),
                Some(new),
            )?);
            Ok(writes)
        },
    )
    .await
}

pub async fn delete(
    access: &Access<Admin>,
    allow: impl Fn(&Stored<Domain>) -> Result<()>,
) -> Result<()> {
    let purge = |old: &Stored<Domain>| {
        allow(old).map(|()| {
            (
                PurgeDomain {
                    domain: access.domain_name().clone(),
                    id: old.id().to_owned(),
                },
                None,
            )
        })
    };
    deletion::delete(access.store(), &Domain::key(access.domain_name()), purge).await
}
