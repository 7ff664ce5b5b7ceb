use lambda_runtime::{Error, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    shared::logs::init();
    let store = shared::aws::lambda_store()?;
    lambda_runtime::run(service_fn(|event| thingstead_worker::handle(&store, event))).await
}
