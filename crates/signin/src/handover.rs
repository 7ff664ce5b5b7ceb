//! What an admin leaves behind in a domain, for the other admins to take over or remove.

use alerting::channels;
use serde::Serialize;
use shared::{
    id_records,
    memberships::FormerAdmin,
    models::{Domain, Token, TokenInfo},
};
use store::{Name, Query, Result, schema::Table};
use utoipa::ToSchema;

/// What the remaining admins should look at when someone stops being an admin.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = LeftBehind)]
pub struct AdminHandover {
    pub domain: Name,
    /// The domain keys that they made, directly or through another key. Each has lost every right but writing
    /// readings, until an admin takes it over.
    pub restricted_keys: Vec<TokenInfo>,
    /// The domain keys whose maker is not recorded. They keep their rights.
    pub keys_without_maker: Vec<TokenInfo>,
    /// The channels that they were the last to set. They go on sending.
    pub channels: Vec<Name>,
    /// The channels whose maker is not recorded. They go on sending.
    pub channels_without_maker: Vec<Name>,
}

/// The reply to a request that takes an admin's role away.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Departure)]
pub struct HandoverReport {
    /// One for each domain in which they leave keys or channels behind.
    pub left_behind: Vec<AdminHandover>,
}

/// `None` if the admin leaves nothing behind.
async fn left_behind(admin: &FormerAdmin) -> Result<Option<AdminHandover>> {
    let store = admin.store();
    let domain = admin.domain();
    let username = admin.username();
    let mut restricted_keys = Vec::new();
    let mut keys_without_maker = Vec::new();
    for owner in id_records::token_owners(store, domain).await? {
        let items = store.query_all(Query::index(Table::Tokens, &owner)).await?;
        for key in items
            .iter()
            .filter_map(|item| Token::decode(item, store.now()))
        {
            match &key.issuer {
                Some(issuer) if issuer.username == *username => {
                    restricted_keys.push(TokenInfo {
                        restricted: true,
                        ..key.info()
                    });
                }
                Some(_) => {}
                None => keys_without_maker.push(key.info()),
            }
        }
    }

    let mut channels = Vec::new();
    let mut channels_without_maker = Vec::new();
    for (channel, maker) in channels::channel_authors(&Domain::records(store, domain)).await? {
        match maker {
            Some(maker) if maker == *username => channels.push(channel),
            Some(_) => {}
            None => channels_without_maker.push(channel),
        }
    }

    let count = restricted_keys.len()
        + keys_without_maker.len()
        + channels.len()
        + channels_without_maker.len();
    let domain = domain.value.domain.clone();
    let left = AdminHandover {
        domain,
        restricted_keys,
        keys_without_maker,
        channels,
        channels_without_maker,
    };
    Ok((count > 0).then_some(left))
}

impl HandoverReport {
    /// What the admin leaves behind in each of their domains.
    pub async fn of(admins: impl IntoIterator<Item = FormerAdmin>) -> Result<Self> {
        let mut all = Vec::new();
        for admin in admins {
            all.extend(left_behind(&admin).await?);
        }
        Ok(Self { left_behind: all })
    }
}
