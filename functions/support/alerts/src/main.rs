//! Runs the alerts function on AWS Lambda.

use alerting::notify;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    web::lambda::run_with(thingstead_alerts::routes(), notify::Notifier::from_env).await
}
