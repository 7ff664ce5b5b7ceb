use thingstead_console::MapTiles;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    let tiles = MapTiles::from_env().map_err(|cause| format!("THINGSTEAD_MAP_TILES: {cause}"))?;
    let routes = thingstead_console::routes().layer(axum::Extension(tiles));
    web::lambda::run_without_tables(routes).await
}
