//! The binary of the worker Lambda.

use lambda_runtime::{Error, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    runtime::logs::init();
    let store = runtime::aws::lambda_store()?;
    lambda_runtime::run(service_fn(|event| thingstead_worker::handle(&store, event))).await
}
