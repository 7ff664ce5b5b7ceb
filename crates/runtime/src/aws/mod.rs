//! What a process needs to reach AWS: its environment, endpoints, certificate authorities and secrets.

mod environment;
mod lambda_store;
mod partition;
mod secrets;
mod signed;
mod trust;

pub use self::{
    environment::setting,
    lambda_store::{lambda_store, lambda_store_with},
    partition::{dns_suffix, service_url},
    secrets::SecretSetting,
    signed::{CallError, Service, ServiceReply},
    trust::Trust,
};
