//! Registers an AWS IoT Core certificate as a key of a thing.

use serde_json::{Value, json};
use shared::{
    access::{Access, Edit},
    id_records,
    models::{Secret, Thing, Token, TokenHolder, TokenInfo},
};
use store::{Error, Name, Result, Write, entity, schema::Table};

/// Lets the certificate with this ID write the thing's readings. The certificate is listed and
/// revoked like any other key of the thing.
pub async fn register(access: &Access<Edit>, thing: &Name, certificate: &str) -> Result<TokenInfo> {
    if certificate.len() != 64 || !certificate.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(Error::invalid(
            "certificate",
            "this must be a certificate's ID: the 64 hex digits that end its ARN",
        ));
    }
    let store = access.store();
    let stored_thing =
        entity::load::<Thing>(store, &Thing::key(access.domain_name(), thing)).await?;
    let secret = Secret::for_certificate(access.domain_name(), thing, certificate);
    let name = format!("IoT certificate {certificate}");
    let holder = TokenHolder::thing(access.stored_domain(), &stored_thing);
    let token = Token::new(store, &secret, holder, Some(name), None);
    let mut writes = vec![
        Write::put(Table::Tokens, token.item()?),
        access.audit_log().action_entry(
            "key.created",
            thing,
            &Value::Null,
            &json!(token.info()),
        )?,
    ];
    writes.extend(id_records::save_write(&stored_thing));
    store.commit(writes).await?;
    Ok(token.info())
}
