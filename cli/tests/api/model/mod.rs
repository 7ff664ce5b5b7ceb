//! Interleaves the DynamoDB calls of requests, other tools and workers at random, and compares
//! query results with an in-memory model. Further tests inject a bug each, to show that the
//! comparison notices.
//!
//! `MODEL_SEEDS=1000 cargo test model` runs more seeds.

mod actor;
mod changes;
mod expected;
mod simulation;

use simulation::{InjectedBug, Simulation};

const STEPS: usize = 500;

/// Runs the seeds in order, and describes the first difference from the model.
async fn first_mismatch(seeds: u64, bug: InjectedBug) -> Option<String> {
    for seed in 0..seeds {
        if let Err(mismatch) = Simulation::new(seed, bug).await.run(STEPS).await {
            return Some(format!("seed {seed}: {mismatch}"));
        }
    }
    None
}

#[tokio::test]
async fn answers_match_the_model_in_random_interleavings() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    assert_eq!(first_mismatch(seeds, InjectedBug::None).await, None);
}

#[tokio::test]
async fn the_check_fails_when_invalidation_comes_before_the_row_write() {
    println!(
        "{}",
        first_mismatch(40, InjectedBug::RowsLast)
            .await
            .expect("no mismatch")
    );
}

#[tokio::test]
async fn the_check_fails_when_a_block_is_stored_without_checking_the_claim() {
    println!(
        "{}",
        first_mismatch(40, InjectedBug::NoClaimCheck)
            .await
            .expect("no mismatch")
    );
}

#[tokio::test]
async fn the_check_fails_when_the_status_is_stored_without_checking_its_version() {
    println!(
        "{}",
        first_mismatch(40, InjectedBug::NoVersionCheck)
            .await
            .expect("no mismatch")
    );
}
