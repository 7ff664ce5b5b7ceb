//! Host names in other AWS partitions, and TLS with a private certificate authority.

use std::sync::Arc;

use aws_sdk_dynamodb::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use runtime::aws::{SecretSetting, SignedClient, lambda_store_with, service_url};
use shared::access::System;
use thingstead::install::TablePlan;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::*;
use crate::secrets::SecretsManager;

const SERVER_PEM: &[u8] = include_bytes!("loopback.pem");

/// The certificate of the authority that signed the test server's certificate.
pub fn ca_path() -> String {
    repository("cli/tests/api/aws/ca.pem")
        .to_str()
        .unwrap()
        .to_owned()
}

/// The URL of a TLS server that passes its connections on to the plain server at `url`.
pub async fn in_front_of(url: &str) -> String {
    let certificate = CertificateDer::from_pem_slice(SERVER_PEM).unwrap();
    let key = PrivateKeyDer::from_pem_slice(SERVER_PEM).unwrap();
    #[expect(
        deprecated,
        reason = "its replacement needs ring's provider by name, which is deprecated too"
    )]
    let builder = ServerConfig::builder();
    let config = builder
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let address: std::net::SocketAddr = url
        .trim_start_matches("http://")
        .split('/')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let secure = format!("https://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let handshake = acceptor.accept(listener.accept().await.unwrap().0);
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(
                    &mut handshake.await?,
                    &mut TcpStream::connect(address).await?,
                )
                .await
            });
        }
    });
    secure
}

/// A lookup function for a Lambda function's environment variables.
fn lambda(endpoint: &str, ca_bundle: Option<String>) -> impl Fn(&str) -> Option<String> + use<> {
    let variables = json!({
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_CA_BUNDLE": ca_bundle,
        "TEST_ARN": "arn",
    });
    move |name| variables[name].as_str().map(str::to_owned)
}

#[tokio::test]
async fn each_partition_has_the_sdk_s_host_names_and_other_suffixes_trust_the_system() {
    let standard = ["us-east-1", "eu-west-1", "us-gov-west-1"];
    let others = [
        "cn-north-1",
        "eusc-de-east-1",
        "us-iso-east-1",
        "us-isob-east-1",
        "eu-isoe-west-1",
        "us-isof-south-1",
    ];
    for region in standard.into_iter().chain(others) {
        let params = Params::builder().region(region).build().unwrap();
        let by_sdk = ResolveEndpoint::resolve_endpoint(&DefaultResolver::new(), &params)
            .await
            .unwrap();
        assert_eq!(service_url("dynamodb", region), by_sdk.url());
        let service = SignedClient::for_lambda("lambda", None, &|name| {
            (name == "AWS_REGION").then(|| region.to_owned())
        });
        assert_eq!(
            service.trust.system_roots,
            others.contains(&region),
            "{region}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn reaching_tables_and_secrets_behind_a_private_ca_needs_the_ca_bundle() {
    let account = Account::empty().await;
    let tables = in_front_of(&account.endpoint).await;
    let manager = SecretsManager::start("hunter2").await;
    let secrets = in_front_of(&manager.url).await;
    // The stand-in denies its first request.
    assert!(manager.setting().read().await.is_err());
    for bundle in [None, Some(ca_path())] {
        let store = lambda_store_with(&lambda(&tables, bundle.clone())).unwrap();
        assert_eq!(
            TablePlan::read(&System::new(store)).await.is_ok(),
            bundle.is_some()
        );
        let secret = SecretSetting::from_env("TEST", lambda(&secrets, bundle.clone())).unwrap();
        assert_eq!(
            secret.read().await.ok().as_deref(),
            bundle.map(|_| "hunter2")
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_command_line_trusts_the_bundle_the_profile_s_bundle_and_the_system() {
    let aws = Aws::start().await;
    let secure = in_front_of(&aws.url).await;
    let init_with = |variable: &str, path: &str| {
        let mut init = aws.init("--dry-run");
        init.env("AWS_ENDPOINT_URL", &secure).env(variable, path);
        init
    };
    assert_contains_all(
        &stderr_of_failure(init_with("AWS_CA_BUNDLE", "")),
        &["UnknownIssuer"],
    );
    assert_contains_all(
        &stderr_of_failure(init_with("AWS_CA_BUNDLE", "missing.pem")),
        &["missing.pem (AWS_CA_BUNDLE) cannot be read"],
    );
    let broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    aws.write("broken.pem", broken);
    assert_contains_all(
        &stderr_of_failure(init_with("AWS_CA_BUNDLE", "broken.pem")),
        &["holds no certificate"],
    );

    let reaches_both = ["there is no stack `thingstead`", "create the table"];
    aws.write("mixed.pem", &format!("{broken}{}", include_str!("ca.pem")));
    assert_contains_all(
        &output(init_with("AWS_CA_BUNDLE", "mixed.pem")),
        &reaches_both,
    );
    assert_contains_all(
        &output(init_with("SSL_CERT_FILE", &ca_path())),
        &reaches_both,
    );
    aws.write(
        "profiles",
        &format!("[default]\nca_bundle = {}\n", ca_path()),
    );
    assert_contains_all(
        &output(init_with("AWS_CONFIG_FILE", "profiles")),
        &reaches_both,
    );
}
