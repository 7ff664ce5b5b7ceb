//! Requests, other tools and workers, interleaved call by call at random, against a plain model.
//!
//! `MODEL_SEEDS=1000 cargo test model` runs it for longer.

mod actor;
mod changes;
mod truth;
mod world;

use world::{Sabotage, World};

const STEPS: usize = 500;

async fn first_mismatch(seeds: u64, sabotage: Sabotage) -> Option<String> {
    for seed in 0..seeds {
        if let Err(mismatch) = World::new(seed, sabotage).await.run(STEPS).await {
            return Some(format!("seed {seed}: {mismatch}"));
        }
    }
    None
}

#[tokio::test]
async fn answers_equal_the_model_s_in_random_interleavings() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    assert_eq!(first_mismatch(seeds, Sabotage::None).await, None);
}

#[tokio::test]
async fn it_fails_when_invalidation_comes_before_the_row_write() {
    println!(
        "{}",
        first_mismatch(40, Sabotage::RowsLast)
            .await
            .expect("no mismatch")
    );
}

#[tokio::test]
async fn it_fails_when_a_block_is_stored_without_checking_the_claim() {
    println!(
        "{}",
        first_mismatch(40, Sabotage::NoClaimCheck)
            .await
            .expect("no mismatch")
    );
}

#[tokio::test]
async fn it_fails_when_the_status_is_stored_without_checking_its_version() {
    println!(
        "{}",
        first_mismatch(40, Sabotage::NoVersionCheck)
            .await
            .expect("no mismatch")
    );
}
