//! Keeps a tenant's URL from being aimed at the installation's own network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ureq::{
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::NextTimeout,
    },
};
use url::{Host, Url};

const MAX_URL_BYTES: usize = 2_048;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AddressPolicy {
    #[default]
    PublicOnly,
    /// Also private and loopback addresses. Never link-local or metadata ones.
    AllowPrivate,
}

/// It names no address, which would tell what an inner name resolves to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum BlockedAddress {
    #[error(
        "the host is at a private or loopback address; only `serve --allow-private-webhooks` sends there"
    )]
    Private,
    #[error(
        "the host is at a link-local, metadata or reserved address, to which nothing is ever sent"
    )]
    Reserved,
}

/// The first match counts. Metadata services outside link-local come first: Alibaba's, Azure's and Oracle's.
const V4: &[([u8; 4], u32, BlockedAddress)] = &[
    ([100, 100, 100, 200], 32, BlockedAddress::Reserved),
    ([168, 63, 129, 16], 32, BlockedAddress::Reserved),
    ([192, 0, 0, 0], 24, BlockedAddress::Reserved),
    ([169, 254, 0, 0], 16, BlockedAddress::Reserved),
    ([0, 0, 0, 0], 8, BlockedAddress::Reserved),
    ([192, 0, 2, 0], 24, BlockedAddress::Reserved),
    ([192, 88, 99, 0], 24, BlockedAddress::Reserved),
    ([198, 51, 100, 0], 24, BlockedAddress::Reserved),
    ([203, 0, 113, 0], 24, BlockedAddress::Reserved),
    ([224, 0, 0, 0], 3, BlockedAddress::Reserved),
    ([10, 0, 0, 0], 8, BlockedAddress::Private),
    ([100, 64, 0, 0], 10, BlockedAddress::Private),
    ([127, 0, 0, 0], 8, BlockedAddress::Private),
    ([172, 16, 0, 0], 12, BlockedAddress::Private),
    ([192, 168, 0, 0], 16, BlockedAddress::Private),
    ([198, 18, 0, 0], 15, BlockedAddress::Private),
];

fn bar_v4(address: Ipv4Addr) -> Option<BlockedAddress> {
    let is_in = |(start, bits, _): &&([u8; 4], u32, BlockedAddress)| {
        (address.to_bits() ^ u32::from_be_bytes(*start)).leading_zeros() >= *bits
    };
    V4.iter().find(is_in).map(|(.., blocked)| *blocked)
}

fn bar_v6(address: Ipv6Addr) -> Option<BlockedAddress> {
    let inner =
        |high: u16, low: u16| bar_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => Some(BlockedAddress::Private),
        // These carry an IPv4 address: mapped, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => inner(high, low),
        // The metadata services of AWS, Google Cloud and Oracle.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] | [0xfd00, 0xc1, ..] => {
            Some(BlockedAddress::Reserved)
        }
        [0xfc00..=0xfdff, ..] => Some(BlockedAddress::Private),
        // Teredo and other protocols' own, and those for documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, 0..0x1000, ..] => Some(BlockedAddress::Reserved),
        [0x2000..0x4000, ..] => None,
        _ => Some(BlockedAddress::Reserved),
    }
}

impl AddressPolicy {
    pub fn check(self, address: IpAddr) -> Result<(), BlockedAddress> {
        let blocked = match address {
            IpAddr::V4(address) => bar_v4(address),
            IpAddr::V6(address) => bar_v6(address),
        };
        blocked
            .filter(|blocked| self == Self::PublicOnly || *blocked == BlockedAddress::Reserved)
            .map_or(Ok(()), Err)
    }

    /// Refuses what can be seen without resolving. Returns the URL as it is to be sent.
    pub fn check_url(self, text: &str) -> Result<Url, String> {
        let mut url = Url::parse(text).map_err(|cause| {
            format!("this is not a URL such as https://example.com/hook: {cause}")
        })?;
        url.set_fragment(None);
        if !matches!(url.scheme(), "http" | "https")
            || text.len() > MAX_URL_BYTES
            || url.as_str().parse::<Uri>().is_err()
        {
            return Err("this is an `https` or `http` URL of at most 2,048 bytes".into());
        }
        let checked = match url.host() {
            Some(Host::Ipv4(address)) => self.check(address.into()),
            Some(Host::Ipv6(address)) => self.check(address.into()),
            Some(Host::Domain(name)) => match name.trim_end_matches('.') {
                name if name.rsplit('.').next() == Some("localhost") => {
                    self.check(Ipv4Addr::LOCALHOST.into())
                }
                "metadata.google.internal" => Err(BlockedAddress::Reserved),
                _ => Ok(()),
            },
            None => Err(BlockedAddress::Reserved),
        };
        checked.map(|()| url).map_err(|blocked| blocked.to_string())
    }
}

/// Whether a password that is sent to the URL's host leaves this machine.
pub(super) fn exposes_credentials(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_loopback = host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback());
    !is_loopback && (url.password().is_some() || !url.username().is_empty())
}

/// Refuses a URL whose credentials would cross the network in clear text.
pub fn check_credentials(url: &Url) -> Result<(), String> {
    if url.scheme() == "http" && exposes_credentials(url) {
        return Err(
            "over `http` the URL's password would cross the network in clear text; use `https`"
                .into(),
        );
    }
    Ok(())
}

/// The client connects to what its resolver returns, so the address that is checked here is the one connected to.
#[derive(Debug)]
pub struct GuardedResolver<R>(pub R, pub AddressPolicy);

impl<R: Resolver> Resolver for GuardedResolver<R> {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let found = self.0.resolve(uri, config, timeout)?;
        found
            .iter()
            .try_for_each(|address| self.1.check(address.ip()))
            .map_err(|blocked| ureq::Error::Other(blocked.into()))?;
        Ok(found)
    }
}
