//! Checks the certificate of a device that AWS IoT Core has authenticated.
//!
//! IoT Core binds a certificate to the names in its topic, and does not know when a thing or domain
//! is deleted. So after a name has been deleted, only a certificate that is registered with the
//! current thing may write under that name.

use shared::{
    access::{Access, AuthLookup, RequestContext, WriteReadings},
    id_records,
    models::{Domain, Secret, Thing, Token, TokenHolder, marks::may_have_aliases},
};
use store::{Entity, Error, Key, Name, Result, hardware_address::HardwareAddress};

use crate::write::resolve_things::resolve_thing_names;

/// Checks the certificate, and returns the access for writing the device's readings.
pub async fn ingest_access(
    request: &RequestContext,
    domain: &Name,
    thing: &Name,
    certificate: &str,
) -> Result<Access<WriteReadings>> {
    AuthLookup::with_consistent_retry(request.store(), |mut lookup| async move {
        lookup
            .fetch(
                record_keys(domain, thing)
                    .into_iter()
                    .chain([Domain::key(domain)]),
            )
            .await?;
        let domain = lookup
            .live_entity::<Domain>(&Domain::key(domain))
            .ok_or(Error::NotFound(Domain::KIND))?;
        let access = Access::for_mqtt(request, domain)?;
        check_certificate(&mut lookup, &access, thing, certificate).await?;
        Ok(access)
    })
    .await
}

/// The keys of the id records that [`check_certificate`] reads, so that they can be fetched with
/// the domain.
fn record_keys(domain: &Name, thing: &Name) -> [Key; 2] {
    [
        id_records::key(&Domain::key(domain)),
        id_records::key(&Thing::key(domain, thing)),
    ]
}

/// Refuses a certificate that may have been issued for a deleted thing or domain of the same name.
async fn check_certificate(
    lookup: &mut AuthLookup<'_>,
    access: &Access<WriteReadings>,
    topic_thing: &Name,
    certificate: &str,
) -> Result<()> {
    let domain = access.stored_domain();
    let mut thing = topic_thing.clone();
    // The readings go to the thing with this alias, or with this address in another spelling.
    if HardwareAddress::parse(topic_thing).is_some() || may_have_aliases(domain) {
        let resolved = Box::pin(resolve_thing_names(
            access,
            std::slice::from_ref(topic_thing),
        ))
        .await?;
        thing = resolved[topic_thing].name().clone();
    }
    let thing_key = Thing::key(access.domain_name(), &thing);
    let mut was_deleted = false;
    for entity in [
        &domain.key(),
        &Thing::key(access.domain_name(), topic_thing),
        &thing_key,
    ] {
        was_deleted |= lookup.id_record(entity).await?.deletion_id().is_some();
    }
    if !was_deleted {
        return Ok(());
    }

    // A certificate that was registered before a rename has its key under the thing's earlier name.
    let token_keys = [&thing, topic_thing].map(|name| {
        Token::key(&Secret::for_certificate(access.domain_name(), name, certificate).id())
    });
    let keys = token_keys.iter().chain([&thing_key]).cloned();
    lookup.fetch(Vec::from_iter(keys)).await?;
    for token_key in &token_keys {
        let token = lookup
            .item(token_key)
            .and_then(|item| Token::decode(item, lookup.store.now()));
        if let Some(TokenHolder::Thing {
            domain_id,
            thing_id,
            ..
        }) = token.map(|token| token.holder)
            && let Some(stored) = lookup.live_entity::<Thing>(&thing_key)
            && lookup.has_id(domain, &domain_id).await?
            && lookup.has_id(&stored, &thing_id).await?
        {
            return Ok(());
        }
    }
    Err(Error::forbidden(format!(
        "a thing or domain of this name was deleted, and the certificate `{certificate:.64}` may have been its own; \
         to let it write, create the thing and run `thingstead key certificate`"
    )))
}
