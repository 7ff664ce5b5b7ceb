//! Certificates of AWS IoT Core, as keys of a thing.
//!
//! IoT Core pins a certificate to the names in its topic, and knows nothing of deletions here. So once a name has
//! been deleted, only a certificate that is registered with the present thing may write under it.

use serde_json::{Value, json};

use super::{Holder, Secret, Token, TokenInfo, key};
use crate::{
    Error, Name, Result,
    access::{Access, Edit, Lookup, WriteReadings},
    domains, entity, id_records,
    schema::Table,
    store::{Key, Write},
    things::{self, HardwareAddress, Thing},
};

/// Lets the certificate with this ID write the thing's readings. It is listed and revoked like any key of the thing.
pub async fn register(access: &Access<Edit>, thing: &Name, certificate: &str) -> Result<TokenInfo> {
    if certificate.len() != 64 || !certificate.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Error::invalid("certificate", "this is a certificate's ID: the 64 hex digits that end its ARN"));
    }
    let store = access.store();
    let stored = entity::load::<Thing>(store, &things::key(access.name(), thing)).await?;
    let secret = Secret::for_certificate(access.name(), thing, certificate);
    let name = format!("IoT certificate {certificate}");
    let token = Token::new(store, &secret, Holder::thing(&access.domain, &stored), Some(name), None);
    let mut writes = vec![
        Write::put(Table::Tokens, token.item()?),
        access.log().note("key.created", thing, &Value::Null, &json!(token.info()))?,
    ];
    writes.extend(id_records::remember(&stored));
    store.commit(writes).await?;
    Ok(token.info())
}

/// The keys of the id records that [`check`] reads, so that they can be fetched along with the domain.
pub(crate) fn record_keys(domain: &Name, thing: &Name) -> [Key; 2] {
    [id_records::key(&domains::key(domain)), id_records::key(&things::key(domain, thing))]
}

/// Refuses a certificate that may have been issued for a deleted thing or domain of the same name.
pub(crate) async fn check(
    lookup: &mut Lookup<'_>,
    access: &Access<WriteReadings>,
    topic_thing: &Name,
    certificate: &str,
) -> Result<()> {
    let domain = &access.domain;
    let mut thing = topic_thing.clone();
    // The readings go to the thing that has this address, however that spells it.
    if HardwareAddress::of(topic_thing).is_some() {
        let senders = Box::pin(access.find_senders(std::slice::from_ref(topic_thing))).await?;
        thing = senders[topic_thing].name().clone();
    }
    let thing_key = things::key(access.name(), &thing);
    let mut was_deleted = false;
    for entity in [&domain.key(), &things::key(access.name(), topic_thing), &thing_key] {
        was_deleted |= lookup.id_record(entity).await?.deletion().is_some();
    }
    if !was_deleted {
        return Ok(());
    }

    let token_key = key(&Secret::for_certificate(access.name(), &thing, certificate).id());
    lookup.fetch([token_key.clone(), thing_key.clone()]).await?;
    let token = lookup.item(&token_key).and_then(|item| Token::decode(item, lookup.store.now()));
    if let Some(Holder::Thing { domain_id, thing_id, .. }) = token.map(|token| token.holder)
        && let Some(stored) = lookup.live::<Thing>(&thing_key)
        && lookup.owns(domain, &domain_id).await?
        && lookup.owns(&stored, &thing_id).await?
    {
        return Ok(());
    }
    Err(Error::forbidden(format!(
        "a thing or domain of this name was deleted, and the certificate `{certificate:.64}` may have been its own; \
         to let it write, create the thing and run `thingstead key certificate`"
    )))
}
