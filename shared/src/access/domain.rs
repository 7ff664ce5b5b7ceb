//! Checks that the caller has a permission in a domain, and applies the domain's rate limits.

use std::marker::PhantomData;

use jiff::Timestamp;
use scope::Scope;
use series::Zone;
use store::{
    Entity, Error, Name, Result, Store, Stored, WriteReservation, entity, records::DomainRecords,
};

use super::{
    Caller, Edit, Permission, Principal, ReadReadings, RequestContext, View, ViewDashboard,
    WriteReadings, capacity, lookup::AuthLookup, token_use::record_use,
};
use crate::{
    audit_log::AuditLog,
    foreign_roles,
    models::{Domain, KeyRole, Membership, Role, Secret, Thing, Token, membership},
};

const SHARE_LINK_REQUESTS_PER_MINUTE: u32 = 300;

/// Proof that the caller has the [`Permission`] `N` in one domain.
pub struct Access<N> {
    request: RequestContext,
    pub(crate) caller: Caller,
    pub(crate) domain: Stored<Domain>,
    /// `None` for a thing key and for an `ingest` key.
    role: Option<Role>,
    /// `None` if the caller may see the whole domain.
    pub(super) scope: Option<Scope>,
    permission: PhantomData<N>,
}

impl<N: Permission> Access<N> {
    /// Checks the token for the domain in the request's path. `thing` is the thing in that path, if any.
    pub async fn check(
        request: &RequestContext,
        secret: &Secret,
        domain: &Name,
        thing: Option<&Name>,
    ) -> Result<Self> {
        let thing = thing.filter(|_| N::ALLOWS_THING_KEY);
        let access = AuthLookup::with_consistent_retry(request.store(), |mut lookup| async move {
            let caller = Self::identify(request, &mut lookup, secret, Some(domain), thing).await?;
            let access = Self::resolve_role(request, &lookup, caller, domain)
                .await?
                .ok_or(Error::NotFound(Domain::KIND))?;
            access.track_refusal(thing);
            access.check_permission(thing).map(|()| access)
        })
        .await?;
        access.apply_rate_limit().await
    }

    /// Like [`Self::check`], for protocols that have no domain in their paths. A key acts in its own domain, and a
    /// thing key for its own thing. Only a user's token needs `named_domain`.
    pub async fn check_key(
        request: &RequestContext,
        secret: &Secret,
        named_domain: Option<&Name>,
    ) -> Result<Self> {
        let access = AuthLookup::with_consistent_retry(request.store(), |mut lookup| async move {
            let mut caller = Self::identify(request, &mut lookup, secret, None, None).await?;
            if caller.domain().is_none() {
                caller = Caller::identify(&mut lookup, secret, named_domain, None).await?;
            }
            let no_domain = || {
                Error::forbidden(
                    "a user's token has no domain; use a key of the domain or the thing",
                )
            };
            let domain = caller
                .domain()
                .or(named_domain)
                .ok_or_else(no_domain)?
                .clone();
            let access = Self::resolve_role(request, &lookup, caller, &domain)
                .await?
                .ok_or(Error::NotFound(Domain::KIND))?;
            access.track_refusal(None);
            access.check_permission(access.own_thing()).map(|()| access)
        })
        .await?;
        access.apply_rate_limit().await
    }

    /// Finds the caller. A key's refused writes go into the audit log of its own domain, even if the request names
    /// another domain or the key has expired.
    async fn identify(
        request: &RequestContext,
        lookup: &mut AuthLookup<'_>,
        secret: &Secret,
        domain: Option<&Name>,
        thing: Option<&Name>,
    ) -> Result<Caller> {
        let caller = Caller::identify(lookup, secret, domain, thing).await;
        if !N::WRITES_READINGS {
            let mut caller = caller?;
            caller.check_issuer(lookup).await?;
            return Ok(caller);
        }
        let track_refusal = |token: &Token| {
            if let Some((log, own_thing)) = AuditLog::for_key(lookup.store, token) {
                request.track_refusal(log, own_thing.or(thing));
            }
        };
        if let Ok(caller) = &caller {
            track_refusal(&caller.token);
        } else if let Some(item) = lookup.item(&Token::key(&secret.id()))
            && Token::decode(item, lookup.store.now()).is_none()
            && let Some(expired) = Token::decode(item, Timestamp::MIN)
        {
            track_refusal(&expired);
        }
        caller
    }

    /// Applies the limits on requests and on capacity units to a permitted request, and records the token's use.
    async fn apply_rate_limit(mut self) -> Result<Self> {
        let store = self.store();
        let actor = self.caller.token.actor();
        if self.own_thing().is_some() {
            let limit = self.domain.value.max_per_minute;
            let detail = || {
                format!(
                    "this key is past the domain's `max_per_minute` of {limit} requests; send less often, in batches"
                )
            };
            self.request
                .count_once(|| store.check_rate_limit(&actor, limit, detail))?;
        }
        if self.caller.is_share_link() {
            let limit = SHARE_LINK_REQUESTS_PER_MINUTE;
            let detail = || format!("a share link may make {limit} requests a minute");
            self.request
                .count_once(|| store.check_rate_limit(&actor, limit, detail))?;
        }
        // A user's tokens share one allowance, because a user can create more tokens.
        let account = format!("{}#{}#{actor}", self.domain_name(), self.domain.id());
        store.apply_capacity_limits(account, capacity::limits::<N>(&self.caller, self.domain()))?;
        record_use(&mut self.caller.token, &self.caller.store).await;
        Ok(self)
    }

    /// Finds the caller's role. `None` if the domain does not exist or the caller does not belong to it: the caller
    /// must not be able to tell these two cases apart.
    async fn resolve_role(
        request: &RequestContext,
        lookup: &AuthLookup<'_>,
        caller: Caller,
        name: &Name,
    ) -> Result<Option<Self>> {
        let mut scope = caller.token.scope.clone();
        let domain_and_role = match &caller.principal {
            Principal::User(user) if user.value.operator => lookup
                .live_entity(&Domain::key(name))
                .map(|domain| (domain, Some(Role::Admin))),
            Principal::User(user) => {
                let membership =
                    lookup.live_entity::<Membership>(&Membership::key(name, &user.value.username));
                let membership = foreign_roles::map_foreign_role(lookup.store, membership).await?;
                let found = lookup
                    .live_entity::<Domain>(&Domain::key(name))
                    .zip(membership);
                let granted = found.filter(|(domain, membership)| {
                    membership::grants_access(membership, domain, Some(user))
                });
                granted.map(|(domain, membership)| {
                    scope = membership.value.scope;
                    (domain, Some(membership.value.role))
                })
            }
            Principal::DomainKey { domain, role } => Some((domain.clone(), role.as_role())),
            Principal::ThingKey { domain, .. } => Some((domain.clone(), None)),
            Principal::ShareLink(domain) => Some((domain.clone(), Some(Role::Viewer))),
        };
        let domain_and_role = domain_and_role.filter(|(domain, _)| domain.value.domain == *name);
        Ok(domain_and_role.map(|(domain, role)| Self {
            request: request.clone(),
            caller,
            domain,
            role,
            scope,
            permission: PhantomData,
        }))
    }

    /// From now on, a refused write goes into this domain's audit log. [`Self::identify`] has done this for a thing
    /// key.
    fn track_refusal(&self, thing: Option<&Name>) {
        if N::WRITES_READINGS && self.own_thing().is_none() {
            self.request.track_refusal(self.audit_log(), thing);
        }
    }

    fn check_permission(&self, thing: Option<&Name>) -> Result<()> {
        if !N::ALLOWS_SHARE_LINK {
            self.caller.refuse_share_link()?;
        }
        self.caller.require_unrestricted()?;
        // A device may spell its own hardware address differently from the name that it was registered with.
        let is_own = |thing: &Name, own: &Name| {
            self.own_thing_for(thing) == own
                || (N::WRITES_READINGS && self.key_thing().is_some_and(|own| own.is_called(thing)))
        };
        match (self.role, self.own_thing()) {
            (Some(role), _) if role >= N::ROLE => {}
            (Some(_), _) => return Err(role_too_low(N::ROLE)),
            (None, Some(own))
                if N::ALLOWS_THING_KEY
                    && thing.map_or(N::WRITES_READINGS, |thing| is_own(thing, own)) => {}
            (None, Some(own)) => return Err(wrong_thing(own)),
            (None, None) if N::WRITES_READINGS => {}
            (None, None) => return Err(Error::forbidden("an `ingest` key only writes readings")),
        }
        if !N::ALLOWS_SCOPE {
            self.require_unscoped("do this")?;
        }
        if N::NEEDS_CURRENT_SCOPE && !self.sees_present() {
            return Err(Error::Forbidden {
                code: "scoped",
                detail: "your access is limited to a time that has ended or has not begun, so you can change nothing now".into(),
            });
        }
        if N::WRITES_READINGS && self.domain.value.suspended {
            let detail = "the domain is suspended and takes no readings; ask an operator".into();
            return Err(Error::Forbidden {
                code: "suspended",
                detail,
            });
        }
        Ok(())
    }
}

impl<N> Access<N> {
    fn with_permission<M>(&self) -> Access<M> {
        Access {
            request: self.request.clone(),
            caller: self.caller.clone(),
            domain: self.domain.clone(),
            role: self.role,
            scope: self.scope.clone(),
            permission: PhantomData,
        }
    }

    /// The domain with its item. It can be a few seconds old.
    pub fn stored_domain(&self) -> &Stored<Domain> {
        &self.domain
    }

    pub fn domain_name(&self) -> &Name {
        &self.domain.value.domain
    }

    /// The domain's settings. They can be a few seconds old.
    pub fn domain(&self) -> &Domain {
        &self.domain.value
    }

    /// The domain's time zone. Fails if another tool has stored a `timezone` that is not valid.
    pub fn timezone(&self) -> Result<&Zone> {
        let zone = &self.domain.value.timezone;
        if !zone.is_unknown() {
            return Ok(zone);
        }
        let stored = self
            .domain
            .unparsed_property("timezone")
            .and_then(|stored| serde_json::to_string(stored).ok());
        let detail = format!(
            "the domain's `timezone`, {}, is not a time zone; have an admin set a name such as Europe/Berlin, or give `tz`",
            stored.unwrap_or_else(|| zone.to_string())
        );
        Err(Error::invalid("tz", detail))
    }

    /// Whether the caller may see `extra` within the domain, and remove attributes from it.
    pub fn can_see_extra(&self) -> bool {
        self.role == Some(Role::Admin)
    }

    /// Whether the caller has this role or a higher one. It can be a few seconds old.
    pub fn has_role(&self, role: Role) -> bool {
        self.role >= Some(role)
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn now(&self) -> Timestamp {
        self.store().now()
    }

    /// Whether the request has used up its time budget, so that work that can stop early should stop.
    pub fn is_budget_spent(&self) -> bool {
        self.store().is_budget_spent()
    }

    /// The thing that the caller's key belongs to. `None` unless the caller is a thing key.
    pub fn own_thing(&self) -> Option<&Name> {
        self.key_thing().map(|thing| &thing.thing)
    }

    /// Like [`Self::own_thing`], with the thing's settings. They can be a few seconds old.
    pub fn key_thing(&self) -> Option<&Thing> {
        match &self.caller.principal {
            Principal::ThingKey { thing, .. } => Some(&thing.value),
            _ => None,
        }
    }

    /// The thing that a thing key means by one of its thing's aliases. Any other name stays as it is.
    pub(crate) fn own_thing_for<'a>(&'a self, name: &'a Name) -> &'a Name {
        let own = self.key_thing().filter(|own| own.aliases.contains(name));
        own.map_or(name, |own| &own.thing)
    }

    pub fn store(&self) -> &Store {
        &self.caller.store
    }

    pub fn records(&self) -> DomainRecords {
        Domain::records(self.store(), &self.domain)
    }

    pub fn audit_log(&self) -> AuditLog {
        self.caller.audit_log(&self.domain)
    }

    /// The domain as it is now, by a consistent read.
    pub async fn current_domain(&self) -> Result<Stored<Domain>> {
        let found =
            entity::current::<Domain>(self.store(), Domain::key(self.domain_name())).await?;
        found
            .filter(|domain| domain.id() == self.domain.id())
            .ok_or(Error::NotFound(Domain::KIND))
    }

    /// Refuses a thing key that is used for another thing.
    pub fn check_thing(&self, thing: &Name) -> Result<()> {
        match self.own_thing() {
            Some(own) if own != thing => Err(wrong_thing(own)),
            _ => Ok(()),
        }
    }

    /// Refuses a caller who has a scope. `action` completes the message "... so you cannot ...".
    pub fn require_unscoped(&self, action: &str) -> Result<()> {
        if self.scope.is_none() {
            return Ok(());
        }
        Err(Error::Forbidden {
            code: "scoped",
            detail: format!(
                "your access is limited to some of the domain's things, so you cannot {action}; ask one of its admins"
            ),
        })
    }

    /// Requires a higher role than `N` does. Before refusing a user, this reads their membership again, consistently.
    pub async fn require_role(&self, role: Role) -> Result<()> {
        if self.has_role(role) {
            return Ok(());
        }
        if let Principal::User(user) = &self.caller.principal
            && let key = Membership::key(self.domain_name(), &user.value.username)
            && let Some(current) = entity::find::<Membership>(self.store(), &key).await?
        {
            let current = foreign_roles::with_mapped_role(current, self.store()).await?;
            // The new role may be for fewer things than the scope that this request goes on using.
            let keeps_scope = current.value.scope.is_none() || current.value.scope == self.scope;
            if current.value.role >= role && keeps_scope {
                return Ok(());
            }
        }
        Err(role_too_low(role))
    }
}

impl Access<ReadReadings> {
    /// The same caller's access to the whole domain. `None` for a thing key, which may read only its own thing.
    pub fn to_view(&self) -> Option<Access<View>> {
        self.role.map(|_| self.with_permission())
    }
}

impl Access<Edit> {
    pub fn to_view(&self) -> Access<View> {
        self.with_permission()
    }
}

impl Access<ViewDashboard> {
    /// The access with which a dashboard's widgets run their queries. It keeps the caller's scope.
    pub fn for_widgets(&self) -> Access<View> {
        self.with_permission()
    }
}

impl Access<WriteReadings> {
    /// Access for readings whose sender AWS IoT Core has authenticated. It acts as an `ingest` key named `mqtt`.
    pub fn for_mqtt(request: &RequestContext, domain: Stored<Domain>) -> Result<Self> {
        let store = request.store().clone();
        let token = Token::synthetic_ingest_key(&store, &domain, "mqtt");
        let principal = Principal::DomainKey {
            domain: domain.clone(),
            role: KeyRole::Ingest,
        };
        let caller = Caller {
            store,
            token,
            principal,
            is_restricted: false,
        };
        let access = Self {
            request: request.clone(),
            caller,
            domain,
            role: None,
            scope: None,
            permission: PhantomData,
        };
        access.track_refusal(None);
        access.check_permission(None)?;
        Ok(access)
    }

    /// Reserves the write units for rows. Call this before the first write, and hold the result until after the last.
    pub fn reserve_write_units(&self, units: f64, things: usize) -> Result<WriteReservation> {
        self.store().raise_limits_for_things(things);
        self.store()
            .reserve_writes(units * capacity::copies_per_row(self.domain()))
    }

    /// Keeps this request's refusals out of the audit log, as for a dry run.
    pub fn stop_tracking_refusal(&self) {
        self.request.stop_tracking_refusal();
    }

    /// Records for the audit log which thing's reading was refused and why, even if the request as a whole succeeds.
    pub fn set_refusal_reason(&self, thing: Option<&str>, reason: String) {
        self.request.set_refusal_reason(thing, reason);
    }
}

fn role_too_low(role: Role) -> Error {
    Error::forbidden(format!(
        "this needs the `{role}` role in the domain; ask one of its admins"
    ))
}

fn wrong_thing(thing: &Name) -> Error {
    Error::forbidden(format!(
        "this key only writes and reads the readings of the thing `{thing}`"
    ))
}
