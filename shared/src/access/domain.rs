//! Proof that the caller may do one kind of thing in one domain.

use std::marker::PhantomData;

use jiff::Timestamp;
use series::Zone;
use store::{Entity, Error, Name, Reservation, Result, Store, Stored, entity, records::Shelf};

use super::{
    Caller, Need, ReadReadings, RequestContext, View, Who, WriteReadings, capacity, lookup::Lookup, token_use::note_use,
};
use crate::{
    audit_log::Log,
    models::{Domain, HardwareAddress, KeyRole, Membership, Role, Secret, Token, membership},
    role_words,
};

/// Proof that the caller may do what `N` names in one domain.
pub struct Access<N> {
    request: RequestContext,
    pub(crate) caller: Caller,
    pub(crate) domain: Stored<Domain>,
    role: Option<Role>,
    need: PhantomData<N>,
}

impl<N: Need> Access<N> {
    /// `thing` is the one in the request's path, if any.
    pub async fn check(request: &RequestContext, secret: &Secret, domain: &Name, thing: Option<&Name>) -> Result<Self> {
        let thing = thing.filter(|_| N::OWN_THING);
        let access = Lookup::twice(request.store(), |mut lookup| async move {
            let caller = Self::identify(request, &mut lookup, secret, Some(domain), thing).await?;
            let access = Self::place(request, &lookup, caller, domain).await?.ok_or(Error::NotFound(Domain::KIND))?;
            access.track_refusal(thing);
            access.permit(thing).map(|()| access)
        })
        .await?;
        access.admit().await
    }

    /// For protocols that have no domain in their paths: a key acts in its own, and for its own thing.
    /// Only a user's token needs `named`.
    pub async fn of_key(request: &RequestContext, secret: &Secret, named: Option<&Name>) -> Result<Self> {
        let access = Lookup::twice(request.store(), |mut lookup| async move {
            let mut caller = Self::identify(request, &mut lookup, secret, None, None).await?;
            if caller.domain().is_none() {
                caller = Caller::identify(&mut lookup, secret, named, None).await?;
            }
            let no_domain = || Error::forbidden("a user's token has no domain; use a key of the domain or the thing");
            let domain = caller.domain().or(named).ok_or_else(no_domain)?.clone();
            let access = Self::place(request, &lookup, caller, &domain).await?.ok_or(Error::NotFound(Domain::KIND))?;
            access.track_refusal(None);
            access.permit(access.own_thing()).map(|()| access)
        })
        .await?;
        access.admit().await
    }

    /// A key's refused writes go into its own domain's log, whichever domain it names, and also once it has expired.
    async fn identify(
        request: &RequestContext,
        lookup: &mut Lookup<'_>,
        secret: &Secret,
        domain: Option<&Name>,
        thing: Option<&Name>,
    ) -> Result<Caller> {
        let mut caller = Caller::identify(lookup, secret, domain, thing).await;
        if !N::INGESTS
            && let Ok(caller) = &mut caller
        {
            caller.check_issuer(lookup).await?;
        }
        let track = |token: &Token| {
            Log::of_key(lookup.store, token).map(|(log, own)| request.track_refusal(log, own.or(thing)))
        };
        match (&caller, lookup.item(&Token::key(&secret.id()))) {
            (Ok(caller), _) if N::INGESTS => track(&caller.token),
            (Err(_), Some(item)) if N::INGESTS && Token::decode(item, lookup.store.now()).is_none() => {
                Token::decode(item, Timestamp::MIN).and_then(|expired| track(&expired))
            }
            _ => None,
        };
        caller
    }

    /// What each permitted request goes through once.
    async fn admit(mut self) -> Result<Self> {
        if self.own_thing().is_some() {
            let most = self.domain.value.max_per_minute;
            let why = || {
                format!(
                    "this key is past the domain's `max_per_minute` of {most} requests; send less often, in batches"
                )
            };
            self.request.count_once(|| self.store().pace(&self.caller.token.actor(), most, why))?;
        }
        // A user's tokens count together, since a user can make more of them.
        let caller = format!("{}#{}#{}", self.name(), self.domain.id(), self.caller.token.actor());
        self.store().admit(caller, capacity::limits::<N>(&self.caller, self.domain()))?;
        note_use(&mut self.caller.token, &self.caller.store).await;
        Ok(self)
    }

    /// `None` if the domain does not exist or the caller has no part in it: the two must look alike.
    async fn place(request: &RequestContext, lookup: &Lookup<'_>, caller: Caller, name: &Name) -> Result<Option<Self>> {
        let placed = match &caller.who {
            Who::User(user) if user.value.operator => {
                lookup.live(&Domain::key(name)).map(|domain| (domain, Some(Role::Admin)))
            }
            Who::User(user) => {
                let membership = lookup.live::<Membership>(&Membership::key(name, &user.value.username));
                let membership = role_words::interpret(lookup.store, membership).await?;
                let found = lookup.live::<Domain>(&Domain::key(name)).zip(membership);
                let bound = found.filter(|(domain, membership)| membership::binds(membership, domain, Some(user)));
                bound.map(|(domain, membership)| (domain, Some(membership.value.role)))
            }
            Who::DomainKey { domain, role } => Some((domain.clone(), role.as_role())),
            Who::ThingKey { domain, .. } => Some((domain.clone(), None)),
        };
        let placed = placed.filter(|(domain, _)| domain.value.domain == *name);
        Ok(placed.map(|(domain, role)| Self { request: request.clone(), caller, domain, role, need: PhantomData }))
    }

    /// From now on, a refused write goes into this domain's log. A thing key's was tracked when it was identified.
    fn track_refusal(&self, thing: Option<&Name>) {
        if N::INGESTS && self.own_thing().is_none() {
            self.request.track_refusal(self.log(), thing);
        }
    }

    fn permit(&self, thing: Option<&Name>) -> Result<()> {
        self.caller.refuse_restricted()?;
        // A device may spell its own hardware address in another way than it was registered.
        let is_own = |thing: &Name, own: &Name| thing == own || (N::INGESTS && HardwareAddress::is_same(thing, own));
        match (self.role, self.own_thing()) {
            (Some(role), _) if role >= N::ROLE => {}
            (Some(_), _) => return Err(too_low(N::ROLE)),
            (None, Some(own)) if N::OWN_THING && thing.map_or(N::INGESTS, |thing| is_own(thing, own)) => {}
            (None, Some(own)) => return Err(only_for(own)),
            (None, None) if N::INGESTS => {}
            (None, None) => return Err(Error::forbidden("an `ingest` key only writes readings")),
        }
        if N::INGESTS && self.domain.value.suspended {
            let detail = "the domain is suspended and takes no readings; ask an operator".into();
            return Err(Error::Forbidden { code: "suspended", detail });
        }
        Ok(())
    }
}

impl Access<ReadReadings> {
    /// `None` for a thing key. Anyone else who may read a thing may read them all.
    pub fn to_view(&self) -> Option<Access<View>> {
        self.role.map(|_| Access {
            request: self.request.clone(),
            caller: self.caller.clone(),
            domain: self.domain.clone(),
            role: self.role,
            need: PhantomData,
        })
    }
}

impl Access<WriteReadings> {
    /// For readings whose sender AWS IoT Core has authenticated. It is what an `ingest` key called `mqtt` would get.
    pub fn for_mqtt(request: &RequestContext, domain: Stored<Domain>) -> Result<Self> {
        let store = request.store().clone();
        let token = Token::stand_in(&store, &domain, "mqtt");
        let who = Who::DomainKey { domain: domain.clone(), role: KeyRole::Ingest };
        let caller = Caller { store, token, who, is_restricted: false };
        let access = Self { request: request.clone(), caller, domain, role: None, need: PhantomData };
        access.track_refusal(None);
        access.permit(None)?;
        Ok(access)
    }

    /// Reserves the write units of rows. Call this before anything is written, and hold the result until all is.
    pub fn reserve(&self, units: f64, things: usize) -> Result<Reservation> {
        self.store().allow_for_things(things);
        self.store().reserve_writes(units * capacity::copies_of_a_row(self.domain()))
    }

    /// Keeps this request's refusals out of the audit log, as for a dry run.
    pub fn expect_refusals(&self) {
        self.request.stop_tracking_refusal();
    }

    /// Says which reading was refused and why, also where the reply will be a success.
    pub fn note_refusal(&self, thing: Option<&str>, reason: String) {
        self.request.note_refusal(thing, reason);
    }
}

impl<N> Access<N> {
    /// The domain with its item, as of a few seconds ago at most.
    pub fn stored_domain(&self) -> &Stored<Domain> {
        &self.domain
    }

    pub fn name(&self) -> &Name {
        &self.domain.value.domain
    }

    /// The domain's settings, as of a few seconds ago at most.
    pub fn domain(&self) -> &Domain {
        &self.domain.value
    }

    /// The domain's zone, for what cannot do without one.
    pub fn timezone(&self) -> Result<&Zone> {
        let zone = &self.domain.value.timezone;
        if !zone.is_unknown() {
            return Ok(zone);
        }
        let stored = self.domain.unread("timezone").and_then(|stored| serde_json::to_string(stored).ok());
        let detail = format!(
            "the domain's `timezone`, {}, is not a time zone; have an admin set a name such as Europe/Berlin, or give `tz`",
            stored.unwrap_or_else(|| zone.to_string())
        );
        Err(Error::invalid("tz", detail))
    }

    /// Whether the caller is shown `extra` within the domain, and may remove from it.
    pub fn sees_extra(&self) -> bool {
        self.role == Some(Role::Admin)
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn now(&self) -> Timestamp {
        self.store().now()
    }

    /// Whether work that can end early should.
    pub fn time_is_up(&self) -> bool {
        self.store().time_is_up()
    }

    /// The thing of a thing key.
    pub fn own_thing(&self) -> Option<&Name> {
        if let Who::ThingKey { thing, .. } = &self.caller.who { Some(&thing.value.thing) } else { None }
    }

    pub fn store(&self) -> &Store {
        &self.caller.store
    }

    pub fn shelf(&self) -> Shelf {
        Domain::records(self.store(), &self.domain)
    }

    pub fn log(&self) -> Log {
        self.caller.log(&self.domain)
    }

    /// The domain as it is now, by a consistent read.
    pub async fn current(&self) -> Result<Stored<Domain>> {
        let found = entity::current::<Domain>(self.store(), Domain::key(self.name())).await?;
        found.filter(|domain| domain.id() == self.domain.id()).ok_or(Error::NotFound(Domain::KIND))
    }

    /// Keeps a thing key to its own thing.
    pub fn reach(&self, thing: &Name) -> Result<()> {
        self.own_thing().filter(|own| *own != thing).map_or(Ok(()), |own| Err(only_for(own)))
    }

    /// Asks for more than the proof shows. Like any refusal, this one rests on a consistent read.
    pub async fn need(&self, role: Role) -> Result<()> {
        if self.role >= Some(role) {
            return Ok(());
        }
        if let Who::User(user) = &self.caller.who
            && let key = Membership::key(self.name(), &user.value.username)
            && let Some(now) = entity::find::<Membership>(self.store(), &key).await?
            && role_words::interpreted(now, self.store()).await?.value.role >= role
        {
            return Ok(());
        }
        Err(too_low(role))
    }
}

fn too_low(role: Role) -> Error {
    Error::forbidden(format!("this needs the `{role}` role in the domain; ask one of its admins"))
}

fn only_for(thing: &Name) -> Error {
    Error::forbidden(format!("this key only writes and reads the readings of the thing `{thing}`"))
}
