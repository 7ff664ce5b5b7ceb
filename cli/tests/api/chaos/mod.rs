//! Sends random requests as every kind of caller while DynamoDB faults are injected, and compares
//! each reply with an in-memory model.
//!
//! `CHAOS_SEEDS=0..100 cargo test chaos -- --nocapture` runs more seeds. `CHAOS_SEEDS=100` means
//! the same. A seed fixes the random numbers for the requests and for the faults, but a fault can
//! still hit a different one of a request's parallel calls.

mod expected;
mod faults;
mod requests;
mod run;
mod scenarios;

use std::{collections::BTreeMap, ops::Range};

use futures_util::{StreamExt, stream};

use self::run::Run;

const STEPS: u64 = 500;
/// Seeds run concurrently, because each spends much of its time in back-off.
const CONCURRENT_SEEDS: usize = 48;

/// Parses `FIRST..END`, or a number of seeds from 0.
fn parse_seeds(text: &str) -> Range<u64> {
    let (first, end) = text.split_once("..").unwrap_or(("0", text));
    let parse = |number: &str| -> u64 {
        number
            .parse()
            .expect("CHAOS_SEEDS must be COUNT or FIRST..END")
    };
    parse(first)..parse(end)
}

async fn run_seed(seed: u64) -> Result<Run, String> {
    let mut run = Run::new(seed).await;
    for number in 1..=STEPS {
        run.advance(1);
        let outcome = if run.random.u8(..12) == 0 {
            run.random_scenario(number).await
        } else {
            run.random_request(number).await
        };
        outcome.map_err(|mismatch| format!("seed {seed}, step {number}: {mismatch}"))?;
        if run.random.u8(..12) == 0 {
            run.advance(20);
            run.run_worker().await;
        }
    }
    run.check_final_state()
        .await
        .map_err(|mismatch| format!("seed {seed}: {mismatch}"))?;
    Ok(run)
}

#[tokio::test]
async fn replies_and_stored_data_stay_correct_under_injected_faults() {
    let seeds = parse_seeds(&std::env::var("CHAOS_SEEDS").unwrap_or("0..2".into()));
    let mut runs = stream::iter(seeds)
        .map(run_seed)
        .buffer_unordered(CONCURRENT_SEEDS);
    let mut faults = BTreeMap::new();
    let mut statuses = BTreeMap::new();
    let mut failed_seeds = 0;
    while let Some(run) = runs.next().await {
        let Ok(run) = run.inspect_err(|mismatch| println!("{mismatch}")) else {
            failed_seeds += 1;
            continue;
        };
        for (fault, count) in &run.injector.lock().unwrap().injected {
            *faults.entry(*fault).or_insert(0) += count;
        }
        for (status, count) in &run.statuses {
            *statuses.entry(*status).or_insert(0) += count;
        }
    }
    println!(
        "{} requests: {statuses:?}\nfaults: {faults:?}",
        statuses.values().sum::<usize>()
    );
    assert_eq!(failed_seeds, 0);
    // The run proves little unless it met every kind of fault and each of the common statuses.
    assert_eq!(faults.len(), 9);
    assert!(
        [200, 201, 202, 401, 403, 404, 503]
            .iter()
            .all(|status| statuses.contains_key(status))
    );
}
