//! What a process needs to reach AWS: its environment, endpoints, certificate authorities and secrets.

mod environment;
mod lambda_store;
mod partition;
mod secrets;
mod signed;
mod tls_roots;

pub use self::{
    environment::env_var,
    lambda_store::{lambda_store, lambda_store_with},
    partition::{dns_suffix, service_url},
    secrets::SecretSetting,
    signed::{CallError, ServiceReply, SignedClient},
    tls_roots::TlsRoots,
};
