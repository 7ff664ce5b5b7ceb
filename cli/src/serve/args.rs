//! The flags of `serve`, and their validation.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
};

use alerting::notify::{ConsoleUrl, Mailer, Notifier, guard::AddressPolicy};
use anyhow::{Result, anyhow, ensure};
use store::{Username, schema::DEFAULT_PREFIX};
use thingstead_console::MapTiles;
use thingstead_users::Provider;
use web::Cors;

#[derive(clap::Args)]
pub struct Args {
    /// The address that the API listens on; port 0 picks a free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = resolve_address)]
    pub(super) listen: SocketAddr,
    /// How long to wait for a client that goes silent in the middle of a request
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3_600))]
    pub(super) client_timeout: u64,
    /// The data folder [default: thingstead-data, or thingstead-demo with --demo]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Make this user an operator, and keep their token in the data folder [default: create `admin`]
    #[arg(long, value_name = "USERNAME")]
    pub(super) operator: Option<Username>,
    /// Start even if store.sqlite-wal is missing, and accept the loss of the latest writes
    #[arg(long)]
    pub(super) accept_missing_wal: bool,
    /// Add two domains of simulated things, with a month of history and new readings arriving
    #[arg(long)]
    pub(super) demo: bool,
    /// Also serve the embedded store over the DynamoDB protocol, without authentication
    #[arg(long, value_name = "ADDR", value_parser = resolve_address)]
    pub(super) dynamodb_listen: Option<SocketAddr>,
    /// Use DynamoDB, as configured by the usual AWS settings, instead of the embedded store
    #[arg(long, conflicts_with_all = ["data", "demo", "dynamodb_listen", "operator", "accept_missing_wal"])]
    pub(super) aws: bool,
    /// The prefix of the table names
    #[arg(long, value_name = "PREFIX", env = "THINGSTEAD_TABLE_PREFIX", default_value = DEFAULT_PREFIX)]
    pub(super) table_prefix: String,
    /// Allow --dynamodb-listen and --demo on an address other than loopback
    #[arg(long)]
    insecure: bool,
    /// Run no background work. Until a worker runs, no alerts fire, no day blocks are built, and
    /// deleted names stay taken
    #[arg(long)]
    pub(super) no_worker: bool,
    /// Let channels reach private and loopback addresses. Link-local and metadata addresses stay
    /// blocked
    #[arg(long)]
    allow_private_webhooks: bool,
    /// The SMTP server for email channels, such as smtps://USER:PASSWORD@HOST
    #[arg(
        long,
        value_name = "URL",
        env = "THINGSTEAD_SMTP_URL",
        hide_env_values = true,
        requires = "mail_from"
    )]
    smtp_url: Option<String>,
    /// The sender address for email channels
    #[arg(long, value_name = "ADDRESS", env = "THINGSTEAD_MAIL_FROM")]
    mail_from: Option<String>,
    /// The address at which people open the console, such as https://iot.example.com. With it,
    /// notifications link to their alerts
    #[arg(long, value_name = "URL", env = "THINGSTEAD_PUBLIC_URL")]
    public_url: Option<ConsoleUrl>,
    /// The issuer URL of an OIDC provider that people can sign in with
    #[arg(
        long,
        value_name = "URL",
        env = "THINGSTEAD_OIDC_ISSUER",
        requires = "oidc_client_id"
    )]
    oidc_issuer: Option<String>,
    /// The client ID at the OIDC provider. Register the console's address, with its trailing slash,
    /// as the redirect URI
    #[arg(long, value_name = "ID", env = "THINGSTEAD_OIDC_CLIENT_ID")]
    oidc_client_id: Option<String>,
    /// The OIDC client's secret, if it has one
    #[arg(
        long,
        value_name = "SECRET",
        env = "THINGSTEAD_OIDC_CLIENT_SECRET",
        hide_env_values = true
    )]
    oidc_client_secret: Option<String>,
    /// The origins whose web pages may call the API, separated by commas, or * for all
    #[arg(
        long,
        value_name = "ORIGINS",
        env = "THINGSTEAD_CORS_ORIGINS",
        default_value = "",
        hide_default_value = true
    )]
    pub(super) cors_origins: Cors,
    /// Where maps load their tiles from: `openstreetmap`, or a URL with {z}, {x} and {y} [default:
    /// no tiles, and a plain grid]
    #[arg(
        long,
        value_name = "URL",
        env = "THINGSTEAD_MAP_TILES",
        hide_env_values = true
    )]
    map_tiles: Option<String>,
    /// The credit that the provider of the tiles requires, as plain text
    #[arg(
        long,
        value_name = "TEXT",
        env = "THINGSTEAD_MAP_ATTRIBUTION",
        requires = "map_tiles"
    )]
    map_attribution: Option<String>,
}

/// Resolves `HOST:PORT`, and prefers an IPv4 address.
fn resolve_address(text: &str) -> Result<SocketAddr, String> {
    let first = text
        .to_socket_addrs()
        .ok()
        .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    first.ok_or_else(|| "write an address and a port, such as 127.0.0.1:8080".to_owned())
}

impl Args {
    pub(super) fn folder(&self) -> PathBuf {
        let default = if self.demo {
            "thingstead-demo"
        } else {
            "thingstead-data"
        };
        self.data.clone().unwrap_or_else(|| default.into())
    }

    pub(super) fn notifier(&self) -> Result<Notifier> {
        let mailer = self
            .smtp_url
            .as_ref()
            .zip(self.mail_from.as_ref())
            .map(|(url, from)| Mailer::new(url, from));
        let address_policy = if self.allow_private_webhooks {
            AddressPolicy::AllowPrivate
        } else {
            AddressPolicy::PublicOnly
        };
        Ok(Notifier {
            address_policy,
            mailer: mailer.transpose().map_err(anyhow::Error::msg)?,
            console_url: self.public_url.clone(),
        })
    }

    pub(super) fn oidc_provider(&self) -> Result<Option<Provider>> {
        let client = self.oidc_issuer.as_ref().zip(self.oidc_client_id.as_ref());
        client
            .map(|(issuer, id)| Provider::new(issuer, id, self.oidc_client_secret.clone()))
            .transpose()
            .map_err(anyhow::Error::msg)
    }

    pub(super) fn map_tiles(&self) -> Result<Option<MapTiles>> {
        let setting = self.map_tiles.as_deref().unwrap_or_default();
        let attribution = self.map_attribution.as_deref().unwrap_or_default();
        MapTiles::parse(setting, attribution).map_err(|cause| anyhow!("--map-tiles: {cause}"))
    }

    /// Refuses to offer unauthenticated access on an address other than loopback, unless
    /// `--insecure` is given.
    pub(super) fn check_listen_addresses(&self) -> Result<()> {
        let is_exposed = |address: SocketAddr| !self.insecure && !address.ip().is_loopback();
        ensure!(
            !self.dynamodb_listen.is_some_and(is_exposed),
            "--dynamodb-listen has no login, so anyone who reaches it owns all data; keep it on loopback, or add --insecure"
        );
        ensure!(
            !(self.demo && is_exposed(self.listen)),
            "the token of --demo is public, so anyone who reaches it can write; keep --listen on loopback, or add --insecure"
        );
        Ok(())
    }
}
