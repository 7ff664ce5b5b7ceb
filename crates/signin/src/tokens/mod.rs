//! Issuing, listing and revoking users' tokens, domain keys and thing keys.

pub mod certificates;
mod manager;
mod takeover;

use serde_json::{Value, json};
use shared::{access::Caller, audit_log::AuditLog, models::Token};
use store::{Result, Write};

pub use self::{
    manager::{IssuedToken, NewToken, TokenManager},
    takeover::take_over,
};

/// Revokes the token that the request was made with.
pub async fn revoke_own(caller: &Caller) -> Result<()> {
    let token = caller.token();
    let mut writes = vec![Write::delete(Token::key(&token.id))];
    if let Some((log, _)) = AuditLog::for_key(caller.store(), token) {
        writes.push(log.action_entry(
            "key.revoked",
            token.holder.name(),
            &json!({"id": token.id}),
            &Value::Null,
        )?);
    }
    caller.store().commit(writes).await?;
    Ok(())
}
