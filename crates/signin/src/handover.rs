//! Reports the keys and channels that a former admin leaves behind in a domain, so that the other
//! admins can take them over or remove them.

use std::collections::BTreeSet;

use alerting::channels;
use serde::Serialize;
use shared::{
    id_records,
    memberships::FormerAdmin,
    models::{Domain, Issuer, Token, TokenInfo},
};
use store::{Name, Query, Result, schema::Table};
use utoipa::ToSchema;

/// The keys and channels of one domain that need a review after a user stops being its admin.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = LeftBehind)]
pub struct AdminHandover {
    pub domain: Name,
    /// The domain keys that the former admin created, directly or through another key. These keys
    /// can only write readings until an admin takes them over.
    pub restricted_keys: Vec<TokenInfo>,
    /// The domain keys whose creator is not recorded. These keys keep their rights.
    pub keys_without_maker: Vec<TokenInfo>,
    /// The dashboards for which the former admin created share links. These links are paused until
    /// an admin takes them over.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schema(required = false)]
    pub dashboards_with_paused_links: BTreeSet<Name>,
    /// The channels that the former admin was the last to set. These channels keep sending.
    pub channels: Vec<Name>,
    /// The channels whose author is not recorded. These channels keep sending.
    pub channels_without_maker: Vec<Name>,
}

/// The reply to a request that takes an admin's role away.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = Departure)]
pub struct HandoverReport {
    /// One entry for each domain in which the former admin leaves keys or channels behind.
    pub left_behind: Vec<AdminHandover>,
}

impl HandoverReport {
    /// Each `FormerAdmin` stands for one domain in which the user has lost the admin role.
    pub async fn of(admins: impl IntoIterator<Item = FormerAdmin>) -> Result<Self> {
        let mut left_behind = Vec::new();
        for admin in admins {
            let handover = AdminHandover::of(&admin).await?;
            if !handover.is_empty() {
                left_behind.push(handover);
            }
        }
        Ok(Self { left_behind })
    }
}

impl AdminHandover {
    async fn of(admin: &FormerAdmin) -> Result<Self> {
        let mut handover = Self {
            domain: admin.domain().value.domain.clone(),
            restricted_keys: Vec::new(),
            keys_without_maker: Vec::new(),
            dashboards_with_paused_links: BTreeSet::new(),
            channels: Vec::new(),
            channels_without_maker: Vec::new(),
        };
        handover.add_keys(admin).await?;
        handover.add_channels(admin).await?;
        Ok(handover)
    }

    async fn add_keys(&mut self, admin: &FormerAdmin) -> Result<()> {
        let store = admin.store();
        for owner in id_records::token_owners(store, admin.domain()).await? {
            let items = store.query_all(Query::index(Table::Tokens, &owner)).await?;
            for key in items
                .iter()
                .filter_map(|item| Token::decode(item, store.now()))
            {
                let is_theirs = |issuer: &Issuer| issuer.username == *admin.username();
                if let Some(dashboard) = key.shared_dashboard() {
                    if key.issuer.as_ref().is_some_and(is_theirs) {
                        self.dashboards_with_paused_links.insert(dashboard.clone());
                    }
                    continue;
                }
                match &key.issuer {
                    Some(issuer) if is_theirs(issuer) => {
                        self.restricted_keys.push(TokenInfo {
                            restricted: true,
                            ..key.info()
                        });
                    }
                    Some(_) => {}
                    None => self.keys_without_maker.push(key.info()),
                }
            }
        }
        Ok(())
    }

    async fn add_channels(&mut self, admin: &FormerAdmin) -> Result<()> {
        let records = Domain::records(admin.store(), admin.domain());
        for (channel, author) in channels::channel_authors(&records).await? {
            match author {
                Some(author) if author == *admin.username() => self.channels.push(channel),
                Some(_) => {}
                None => self.channels_without_maker.push(channel),
            }
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.restricted_keys.is_empty()
            && self.keys_without_maker.is_empty()
            && self.dashboards_with_paused_links.is_empty()
            && self.channels.is_empty()
            && self.channels_without_maker.is_empty()
    }
}
