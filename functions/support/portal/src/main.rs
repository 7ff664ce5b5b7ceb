//! Runs the portal routes as a Lambda function.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    web::lambda::run(thingstead_portal::routes()).await
}
