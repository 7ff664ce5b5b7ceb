#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_http::Error> {
    shared::logs::init();
    let router = web::lambda::router(thingstead_alerts::routes(), Some(shared::aws::lambda_store().await?))?;
    lambda_http::run(router.layer(axum::Extension(notify::Courier::from_env()))).await
}
