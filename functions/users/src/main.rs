//! Runs the users routes as a Lambda function.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    web::lambda::run_with(
        thingstead_users::routes(),
        thingstead_users::Provider::from_env,
    )
    .await
}
