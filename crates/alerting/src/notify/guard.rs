//! Prevents server-side request forgery: a tenant's URL must not reach the installation's own
//! network.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use ipnet::IpNet;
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

/// Which addresses a notification may be sent to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum AddressPolicy {
    #[default]
    PublicOnly,
    /// Also allows private and loopback addresses. Link-local and metadata addresses stay blocked.
    AllowPrivate,
}

/// Why an address is refused. The message omits the address, which would reveal what an internal
/// host name resolves to.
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

/// Where an address leads.
#[derive(Clone, Copy)]
enum Scope {
    Public,
    Private,
    Reserved,
}

/// The first network that contains an address decides its scope. An address in none of them is
/// reserved.
const NETWORKS: &[(&str, Scope)] = &[
    // Metadata services outside the link-local range: Alibaba's, Azure's and Oracle's.
    ("100.100.100.200/32", Scope::Reserved),
    ("168.63.129.16/32", Scope::Reserved),
    ("192.0.0.0/24", Scope::Reserved),
    // Link-local, which includes the metadata service of AWS.
    ("169.254.0.0/16", Scope::Reserved),
    // "This network", documentation, 6to4 relays, and everything from multicast upwards.
    ("0.0.0.0/8", Scope::Reserved),
    ("192.0.2.0/24", Scope::Reserved),
    ("198.51.100.0/24", Scope::Reserved),
    ("203.0.113.0/24", Scope::Reserved),
    ("192.88.99.0/24", Scope::Reserved),
    ("224.0.0.0/3", Scope::Reserved),
    // Private networks, carrier-grade NAT, loopback and benchmarking.
    ("10.0.0.0/8", Scope::Private),
    ("172.16.0.0/12", Scope::Private),
    ("192.168.0.0/16", Scope::Private),
    ("100.64.0.0/10", Scope::Private),
    ("127.0.0.0/8", Scope::Private),
    ("198.18.0.0/15", Scope::Private),
    // The rest of IPv4.
    ("0.0.0.0/0", Scope::Public),
    // The IPv6 metadata services of AWS, Google Cloud and Oracle.
    ("fd00:ec2::/32", Scope::Reserved),
    ("fd20:ce::/32", Scope::Reserved),
    ("fd00:c1::/32", Scope::Reserved),
    // Loopback and unique local addresses.
    ("::1/128", Scope::Private),
    ("fc00::/7", Scope::Private),
    // Protocol assignments such as Teredo, and documentation.
    ("2001::/23", Scope::Reserved),
    ("2001:db8::/32", Scope::Reserved),
    ("3fff::/20", Scope::Reserved),
    // The rest of global unicast.
    ("2000::/3", Scope::Public),
];

static PARSED_NETWORKS: LazyLock<Vec<(IpNet, Scope)>> = LazyLock::new(|| {
    NETWORKS
        .iter()
        .map(|(cidr, scope)| (cidr.parse().expect("a valid CIDR block"), *scope))
        .collect()
});

/// The IPv4 address inside an IPv4-mapped, NAT64 or 6to4 address.
fn embedded_ipv4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

fn scope_of(address: IpAddr) -> Scope {
    let address = match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(ipv6) => embedded_ipv4(ipv6).map_or(address, IpAddr::V4),
    };
    PARSED_NETWORKS
        .iter()
        .find(|(network, _)| network.contains(&address))
        .map_or(Scope::Reserved, |(_, scope)| *scope)
}

impl AddressPolicy {
    /// Fails if the policy forbids connecting to the address.
    pub fn check(self, address: IpAddr) -> Result<(), BlockedAddress> {
        match (scope_of(address), self) {
            (Scope::Public, _) | (Scope::Private, Self::AllowPrivate) => Ok(()),
            (Scope::Private, Self::PublicOnly) => Err(BlockedAddress::Private),
            (Scope::Reserved, _) => Err(BlockedAddress::Reserved),
        }
    }

    /// Checks a URL as far as that is possible without a DNS lookup. Returns the URL in the form in
    /// which it is sent.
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

fn names_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host.eq_ignore_ascii_case("localhost")
        || host
            .trim_matches(['[', ']'])
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

fn has_credentials(url: &Url) -> bool {
    url.password().is_some() || !url.username().is_empty()
}

/// Whether the URL has credentials and names a host other than this machine.
pub(super) fn exposes_credentials(url: &Url) -> bool {
    has_credentials(url) && !names_this_machine(url)
}

/// Refuses an `Authorization` header that would cross the network in clear text, or that would clash
/// with the URL's own credentials.
pub fn check_authorization_header(url: &Url) -> Result<(), &'static str> {
    if has_credentials(url) {
        return Err("give either `Authorization`, or a user and password in the URL");
    }
    if url.scheme() == "http" && !names_this_machine(url) {
        return Err(
            "over `http`, `Authorization` would cross the network in clear text; use `https`",
        );
    }
    Ok(())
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

/// A DNS resolver that fails if the policy blocks any address of the host. The client connects to
/// exactly the addresses checked here, so DNS rebinding cannot bypass the check.
#[derive(Debug)]
pub struct GuardedResolver<R>(pub R, pub AddressPolicy);

impl<R: Resolver> Resolver for GuardedResolver<R> {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let Self(resolver, policy) = self;
        let found = resolver.resolve(uri, config, timeout)?;
        found
            .iter()
            .try_for_each(|address| policy.check(address.ip()))
            .map_err(|blocked| ureq::Error::Other(blocked.into()))?;
        Ok(found)
    }
}
