//! Issues, lists and revokes a domain's invitations.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use series::{Period, Unit};
use shared::{
    access::{Access, Admin, AuthLookup},
    models::{Issuer, NewScope, Role, Scope, Secret},
};
use store::{
    Error, Name, Page, PageItem, PageRequest, Query, Result,
    entity::check_length,
    pagination::{ListSource, Paginator},
    schema::Table,
};
use utoipa::ToSchema;

use super::invited_role::{InvitedRole, link_owner};
use crate::one_time_link::OneTimeLink;

const DEFAULT_LIFETIME: Period = Period::new(7, Unit::Day);
const MAX_LIFETIME: Period = Period::new(30, Unit::Day);

/// The settings of a new invitation.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInvitation {
    pub role: Role,
    /// Limits the new member to some things and times. An admin cannot have a scope.
    pub scope: Option<NewScope>,
    /// A note on whom the invitation is for. Only admins see the note.
    pub name: Option<String>,
    /// How long the invitation can be used: 7 days by default, and at most 30 days.
    #[schema(value_type = Option<String>, example = "7d")]
    pub expires_in: Option<Period>,
}

/// An invitation as the domain's admins see it.
#[derive(Serialize, ToSchema)]
pub struct Invitation {
    pub id: String,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// The note on whom the invitation is for.
    pub name: Option<String>,
    /// A username, or `key:ID` if a key issued the invitation.
    pub created_by: String,
    #[schema(value_type = String, format = DateTime)]
    pub expires: Timestamp,
}

impl Invitation {
    fn from_link(link: OneTimeLink<InvitedRole>) -> Self {
        Self {
            id: link.id,
            role: link.payload.role,
            scope: link.payload.scope,
            name: link.payload.name,
            created_by: link.payload.created_by,
            expires: link.expires,
        }
    }
}

/// Stores an invitation, and returns it with the secret for its link.
pub async fn create(access: &Access<Admin>, new: NewInvitation) -> Result<(Invitation, Secret)> {
    check_length("name", new.name.as_deref(), 256).map_err(|error| Error::Invalid(vec![error]))?;
    let seconds = new.expires_in.unwrap_or(DEFAULT_LIFETIME).seconds();
    if !(1..=MAX_LIFETIME.seconds()).contains(&seconds) {
        let detail = format!("this is from 1s to {MAX_LIFETIME}");
        return Err(Error::invalid("expires_in", detail));
    }
    let zone = &access.domain().timezone;
    let scope = new.scope.map(|scope| scope.resolve(zone)).transpose()?;
    new.role.check_scope(scope.as_ref())?;
    let payload = InvitedRole {
        domain: access.domain_name().clone(),
        role: new.role,
        scope,
        name: new.name,
        created_by: access.caller().token().actor(),
        issuer: Issuer::of_caller(access).await?,
    };
    let owner = link_owner(access.stored_domain());
    let lifetime = SignedDuration::from_secs(seconds);
    let (link, secret) = OneTimeLink::new(access.store(), owner, payload, lifetime);
    let put = link.put()?;
    let invitation = Invitation::from_link(link);
    let audit_entry = access.audit_log().action_entry(
        "invitation.created",
        &invitation.id,
        &Value::Null,
        &json!({"role": new.role, "scope": invitation.scope, "name": invitation.name}),
    )?;
    access.store().commit(vec![put, audit_entry]).await?;
    Ok((invitation, secret))
}

/// Lists the invitations that can still be used. This reads an index, which can lag by a moment.
pub async fn list(access: &Access<Admin>, request: &PageRequest) -> Result<Page<Invitation>> {
    let domain = access.stored_domain();
    let query = Query::index(Table::Tokens, &link_owner(domain));
    let mut paginator = Paginator::new(access.store(), ListSource::Query(query), request);
    let mut lookup = AuthLookup::consistent(access.store());
    while let Some(found) = paginator.read().await? {
        for PageItem { position, item } in found {
            if let Some(link) = OneTimeLink::<InvitedRole>::decode(&item, access.now())
                && link.payload.is_authorised(&mut lookup, domain).await?
            {
                let item = Invitation::from_link(link);
                paginator.extend([PageItem { position, item }]);
            }
        }
    }
    Ok(paginator.finish())
}

pub async fn revoke(access: &Access<Admin>, id: &Name) -> Result<()> {
    let store = access.store();
    let link = OneTimeLink::<InvitedRole>::by_id(store, id)
        .await?
        .filter(|link| link.belongs_to(&link_owner(access.stored_domain())))
        .ok_or(Error::NotFound("invitation"))?;
    let log = access.audit_log();
    let audit_entry = log.action_entry("invitation.revoked", id, &Value::Null, &Value::Null)?;
    if !store.commit(vec![link.consume(), audit_entry]).await? {
        return Err(Error::NotFound("invitation"));
    }
    Ok(())
}
