//! Runs the metrics routes as a Lambda function.

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    web::lambda::run(thingstead_metrics::routes()).await
}
