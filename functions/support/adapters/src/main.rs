//! Starts the adapters Lambda.

use lambda_runtime::{Error, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    runtime::logs::init();
    #[expect(
        clippy::disallowed_methods,
        reason = "MQTT messages arrive without a request, so their handler needs the store itself."
    )]
    let store = runtime::aws::lambda_store()?;
    let router = web::lambda::router(thingstead_adapters::routes(), Some(store.clone()))?;
    lambda_runtime::run(service_fn(|event| {
        thingstead_adapters::handle(&store, &router, event)
    }))
    .await
}
