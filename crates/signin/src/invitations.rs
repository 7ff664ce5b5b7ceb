//! One-time links by which a person joins a domain, as a new user or as the one they are.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::{Period, Unit};
use shared::{
    access::{Access, Admin, Caller, Lookup, Visitor, Who, find_key},
    audit_log::Log,
    domains, id_records,
    memberships::admins,
    models::{Domain, Issuer, Membership, Role, Secret, User, membership, token, user::check_new_address},
    role_words,
    usernames::Matches,
    users,
};
use store::{
    Backoff, Error, Listed, Name, Page, PageRequest, Query, Result, Store, Stored, Username, Write,
    entity::{self, check_length},
    list::{Lister, Source},
    schema::Table,
};
use utoipa::ToSchema;

use crate::{Session, guesses::Guess, identities::Person, passwords::Hashed, voucher::Voucher};

const LIFE: Period = Period::new(7, Unit::Day);
const LONGEST_LIFE: Period = Period::new(30, Unit::Day);

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInvitation {
    pub role: Role,
    /// Whom it is for. Only admins see this.
    pub name: Option<String>,
    /// By default 7 days, and at most 30.
    #[schema(value_type = Option<String>, example = "7d")]
    pub expires_in: Option<Period>,
}

#[derive(Serialize, Deserialize)]
struct Seat {
    domain: Name,
    role: Role,
    name: Option<String>,
    /// A username, or `key:ID`.
    created_by: String,
    /// The user, or the maker of the key.
    issuer: Option<Issuer>,
}

impl Seat {
    /// Whether whoever issued the invitation could still issue it.
    async fn is_authorised(&self, lookup: &mut Lookup<'_>, domain: &Stored<Domain>) -> Result<bool> {
        let key_id = self.created_by.strip_prefix("key:");
        // A username can start with `key:` too.
        let is_by_user = self.issuer.as_ref().map_or(key_id.is_none(), |issuer| *issuer.username == *self.created_by);
        if let Some(key_id) = key_id.filter(|_| !is_by_user) {
            let Some(key) = find_key(lookup, key_id).await? else { return Ok(false) };
            if key.is_restricted(lookup, domain).await? {
                return Ok(false);
            }
        }
        let by_name = self.created_by.parse().ok().filter(|_| is_by_user).map(Issuer::named);
        match self.issuer.as_ref().or(by_name.as_ref()) {
            Some(issuer) => issuer.is_still_admin(lookup, domain).await,
            None => Ok(true),
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Invitation {
    pub id: String,
    pub role: Role,
    pub name: Option<String>,
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
}

/// What an invitation is to.
#[derive(Serialize, ToSchema)]
pub struct Offer {
    pub domain: Name,
    /// The domain's display name.
    pub name: Option<String>,
    pub role: Role,
}

impl From<Voucher<Seat>> for Invitation {
    fn from(Voucher { id, expires, good_for: Seat { role, name, created_by, .. }, .. }: Voucher<Seat>) -> Self {
        Self { id, role, name, created_by, expires }
    }
}

fn owner(domain: &Stored<Domain>) -> String {
    token::owner(&domain.key(), domain.id())
}

pub async fn create(access: &Access<Admin>, new: NewInvitation) -> Result<(Invitation, Secret)> {
    check_length("name", new.name.as_deref(), 256).map_err(|flaw| Error::Invalid(vec![flaw]))?;
    let life = new.expires_in.unwrap_or(LIFE).seconds();
    if !(1..=LONGEST_LIFE.seconds()).contains(&life) {
        return Err(Error::invalid("expires_in", format!("this is from 1s to {LONGEST_LIFE}")));
    }
    let seat = Seat {
        domain: access.name().clone(),
        role: new.role,
        name: new.name,
        created_by: access.caller().token().actor(),
        issuer: Issuer::of(access).await?,
    };
    let (voucher, secret) =
        Voucher::new(access.store(), owner(access.stored_domain()), seat, SignedDuration::from_secs(life));
    let (put, invitation) = (voucher.put()?, Invitation::from(voucher));
    let entry = access.log().note(
        "invitation.created",
        &invitation.id,
        &Value::Null,
        &json!({"role": new.role, "name": invitation.name}),
    )?;
    access.store().commit(vec![put, entry]).await.map(|_| (invitation, secret))
}

/// Those that can still be used. The index can lag by a moment.
pub async fn list(access: &Access<Admin>, request: &PageRequest) -> Result<Page<Invitation>> {
    let mut lister = Lister::new(
        access.store(),
        Source::Query(Query::index(Table::Tokens, &owner(access.stored_domain()))),
        request,
    );
    let mut lookup = Lookup::consistent(access.store());
    while let Some(found) = lister.read().await? {
        for Listed { position, item } in found {
            if let Some(voucher) = Voucher::<Seat>::decode(&item, access.now())
                && voucher.good_for.is_authorised(&mut lookup, access.stored_domain()).await?
            {
                lister.keep([Listed { position, item: voucher.into() }]);
            }
        }
    }
    Ok(lister.finish())
}

pub async fn revoke(access: &Access<Admin>, id: &Name) -> Result<()> {
    let voucher = Voucher::<Seat>::by_id(access.store(), id)
        .await?
        .filter(|voucher| voucher.is_of(&owner(access.stored_domain())));
    let spend = voucher.ok_or(Error::NotFound("invitation"))?.spend();
    let entry = access.log().note("invitation.revoked", id, &Value::Null, &Value::Null)?;
    access.store().commit(vec![spend, entry]).await?.then_some(()).ok_or(Error::NotFound("invitation"))
}

/// An invitation that stands.
struct Open {
    voucher: Voucher<Seat>,
    domain: Stored<Domain>,
}

impl Open {
    async fn find(store: &Store, link: &str) -> Result<Self> {
        let gone = || Error::NotFound("invitation; it is used, revoked or expired, so ask for a new one");
        let voucher = Voucher::<Seat>::find(store, link).await?.ok_or_else(gone)?;
        let domain =
            domains::current(store, &voucher.good_for.domain).await?.filter(|domain| voucher.is_of(&owner(domain)));
        let domain = domain.ok_or_else(gone)?;
        if !voucher.good_for.is_authorised(&mut Lookup::consistent(store), &domain).await? {
            return Err(Error::NotFound("invitation; its issuer is no longer an admin, so ask for a new one"));
        }
        Ok(Self { domain, voucher })
    }

    fn offer(&self) -> Offer {
        Offer {
            domain: self.domain.value.domain.clone(),
            name: self.domain.value.name.clone(),
            role: self.voucher.good_for.role,
        }
    }

    /// The writes that spend it on the user.
    async fn admit(&self, store: &Store, user: &Stored<User>) -> Result<Vec<Write>> {
        let (username, Seat { domain, role, .. }) = (&user.value.username, &self.voucher.good_for);
        let item = entity::find::<Membership>(store, &Membership::key(domain, username)).await?;
        let item = role_words::interpret(store, item).await?;
        let held = item
            .as_ref()
            .filter(|item| membership::binds(item, &self.domain, Some(user)))
            .map(|member| member.value.role);
        if let Some(held) = held.filter(|held| held >= role) {
            let detail =
                format!("`{username}` is `{held}` in that domain already; the invitation stays good for someone else");
            return Err(Error::Conflict { code: "exists", detail });
        }
        let (before, after) = (json!({"role": held}), json!({"role": role, "invitation": self.voucher.id}));
        let entry = Log::by(username, store, &self.domain).note("invitation.accepted", username, &before, &after)?;
        Ok(vec![self.voucher.spend(), Membership::between(&self.domain, user, *role)?.put_over(item.as_ref()), entry])
    }
}

pub async fn preview(visitor: &Visitor, link: &str) -> Result<Offer> {
    Ok(Open::find(visitor.store(), link).await?.offer())
}

/// As the user who is signed in. It raises a member's role, and never lowers it.
pub async fn accept(caller: &Caller, link: &str) -> Result<(Offer, Username)> {
    let Who::User(user) = caller.who() else {
        return Err(Error::forbidden("a key cannot join a domain; sign in as a user"));
    };
    let (store, mut backoff) = (caller.store(), Backoff::default());
    loop {
        let open = Open::find(store, link).await?;
        let user = entity::find::<User>(store, &user.key())
            .await?
            .filter(|now| now.is_live() && now.id() == user.id())
            .ok_or(Error::Unauthenticated)?;
        let mut writes = open.admit(store, &user).await?;
        writes.extend(
            (open.offer().role == Role::Admin).then(|| admins::note_grant(store, &user, &open.domain.value.domain)),
        );
        if store.commit(writes).await? {
            return Ok((open.offer(), user.value.username));
        }
        backoff.wait().await?;
    }
}

/// How a new user will sign in.
pub enum Credential<'a> {
    Password(&'a str),
    Person(&'a Person),
}

/// As a new user, who is then signed in.
pub async fn join(
    visitor: &Visitor,
    link: &str,
    profile: User,
    credential: Credential<'_>,
) -> Result<(Offer, Session)> {
    let (store, mut backoff) = (visitor.store(), Backoff::default());
    let mut open = Open::find(store, link).await?;
    check_new_address(profile.email.as_deref())?;
    let mut user =
        admins::with_grant(store, users::fresh(store, User { operator: false, ..profile })?, &open.domain.value.domain);
    if let Credential::Password(password) = credential {
        user = Hashed::new(password).await?.given_to(&user);
    }
    // A name that is taken has to be refused, so trying names is slowed down as guessing passwords is.
    let guesses = Guess::at(&format!("invitation#{}", open.voucher.id));
    guesses.count(store).await?;
    loop {
        // A membership that another tool wrote goes by name, and must not fall to whoever picks that name.
        let seats = store.query_all(Query::index(Table::Memberships, &user.value.username)).await?;
        let matches = Matches::find(store, &user.value.username).await?;
        if !seats.is_empty() || matches.conflict().is_some() {
            return Err(Error::Conflict {
                code: "exists",
                detail: "this username cannot be had; choose another, or sign in first".into(),
            });
        }
        let ((session, begin), mut writes) = (Session::of(store, &user)?, open.admit(store, &user).await?);
        writes.extend([user.put_over(None), matches.claim(), begin, guesses.forget()]);
        writes.extend(id_records::remember(&user));
        if let Credential::Person(person) = credential {
            writes.push(person.tie_to(&user)?);
        }
        if store.commit(writes).await? {
            return Ok((open.offer(), Session { is_new: true, ..session }));
        }
        if let Credential::Person(person) = credential
            && person.user(store).await?.is_some()
        {
            let detail = "this identity has just become a user's; sign in, and open the invitation again".into();
            return Err(Error::Conflict { code: "exists", detail });
        }
        backoff.wait().await?;
        open = Open::find(store, link).await?;
    }
}
