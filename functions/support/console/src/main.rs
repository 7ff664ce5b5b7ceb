#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    web::lambda::run_without_tables(thingstead_console::routes()).await
}
