//! The guard that keeps notifications from private addresses. The tests call it directly or with a
//! stub resolver, and open no connection.

use std::{net::SocketAddr, sync::Arc};

use alerting::notify::Notifier;
use alerting::notify::guard::{AddressPolicy, BlockedAddress, GuardedResolver};
use ureq::{
    Agent, Error,
    config::Config,
    http::Uri,
    unversioned::{
        resolver::{ResolvedSocketAddrs, Resolver},
        transport::{ConnectionDetails, Connector, NextTimeout},
    },
};

use crate::support::*;

#[test]
fn addresses_are_public_private_or_always_blocked() {
    let public = "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808";
    let private = "10.0.0.1 172.31.255.255 192.168.1.1 127.0.0.1 127.9.9.9 100.64.0.1 ::1 fd12::1 ::ffff:10.0.0.1 2002:7f00:1::";
    let never = "169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 0.0.0.0 224.0.0.1 255.255.255.255 \
                 :: fe80::1 ff02::1 fd00:ec2::254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe:: ::a9fe:a9fe 2001::1";
    for (addresses, verdicts) in [
        (public, [Ok(()); 2]),
        (private, [Err(BlockedAddress::Private), Ok(())]),
        (never, [Err(BlockedAddress::Reserved); 2]),
    ] {
        for address in addresses.split(' ') {
            assert_eq!(
                [AddressPolicy::PublicOnly, AddressPolicy::AllowPrivate]
                    .map(|reach| reach.check(address.parse().unwrap())),
                verdicts,
                "{address}"
            );
        }
    }
}

#[test]
fn a_url_with_a_literal_address_is_checked_by_that_address() {
    for host in [
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "[::ffff:7f00:1]",
        "LOCALHOST.",
        "a.localhost",
        "example.com@10.0.0.1",
        "①0.0.0.1",
    ] {
        let url = format!("http://{host}/hook");
        assert!(
            AddressPolicy::PublicOnly
                .check_url(&url)
                .unwrap_err()
                .contains("private")
                && AddressPolicy::AllowPrivate.check_url(&url).is_ok(),
            "{host}"
        );
    }
    for url in [
        "http://0xa9fea9fe/",
        "http://metadata.google.internal/",
        "file:///etc/passwd",
        "gopher://example.com",
        "example.com",
    ] {
        assert!(AddressPolicy::AllowPrivate.check_url(url).is_err(), "{url}");
    }
}

#[derive(Debug)]
struct StubResolver(Vec<SocketAddr>);

impl Resolver for StubResolver {
    fn resolve(&self, _: &Uri, _: &Config, _: NextTimeout) -> Result<ResolvedSocketAddrs, Error> {
        let mut found = self.empty();
        self.0.iter().for_each(|address| found.push(*address));
        Ok(found)
    }
}

/// Records the addresses that it is asked to connect to, and does not connect.
#[derive(Debug, Default, Clone)]
struct RecordingConnector(Arc<std::sync::Mutex<Vec<SocketAddr>>>);

impl Connector for RecordingConnector {
    type Out = ();

    fn connect(&self, details: &ConnectionDetails, _: Option<()>) -> Result<Option<()>, Error> {
        self.0.lock().unwrap().extend(details.addrs.iter());
        Err(Error::ConnectionFailed)
    }
}

#[test]
fn every_address_of_a_host_name_is_checked_and_only_those_are_used() {
    for (resolved, reach, is_dialled) in [
        ("8.8.8.8:443", AddressPolicy::PublicOnly, true),
        ("8.8.8.8:443 10.0.0.1:443", AddressPolicy::PublicOnly, false),
        ("[::1]:443", AddressPolicy::PublicOnly, false),
        ("10.0.0.1:443", AddressPolicy::AllowPrivate, true),
        ("169.254.169.254:443", AddressPolicy::AllowPrivate, false),
    ] {
        let addresses = Vec::from_iter(resolved.split(' ').map(|text| text.parse().unwrap()));
        let dialled = RecordingConnector::default();
        let config = Config::builder().proxy(None).build();
        let agent = Agent::with_parts(
            config,
            dialled.clone(),
            GuardedResolver(StubResolver(addresses.clone()), reach),
        );
        assert_eq!(
            matches!(
                agent.post("http://hook.invalid/").send(""),
                Err(Error::Other(_))
            ),
            !is_dialled
        );
        assert_eq!(
            *dialled.0.lock().unwrap(),
            if is_dialled { addresses } else { Vec::new() }
        );
    }
}

#[tokio::test]
async fn without_the_flag_a_channel_is_neither_set_nor_tested_nor_delivered_to_on_loopback() {
    let site = super::Site::new(json!({"field": "temp", "above": 8})).await;
    let mut strict = site.operator.clone();
    strict.router = thingstead::app::router(|name| site.store(name), &Default::default());
    let channel = json!({"kind": "ntfy", "url": site.receiver.url});
    strict
        .put("/v1/domains/acme/channels/new", channel)
        .await
        .refuses(422, "--allow-private-webhooks");
    strict
        .post("/v1/domains/acme/channels/ops/test", "")
        .await
        .refuses(422, "private or loopback");
    site.post(METRICS, json!({"temp": 9})).await.is(200);
    site.drain_stream().await;
    let system = shared::access::System::new(site.worker.with_budget(store::TimeBudget::WORKER));
    assert_eq!(
        run_tick(&system, &Notifier::default()).await.unwrap().ran,
        1
    );
    site.assert_notified(&[]);
}
