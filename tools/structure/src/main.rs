//! Checks the rules about the source code that the compiler and Clippy do not check.
//!
//! Usage: `structure [WORKSPACE_ROOT]`. `cargo test` runs the same checks.

mod loops;
mod modules;
mod paths;
mod resolve;
mod rules;
mod sources;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::sources::Sources;

fn main() -> Result<ExitCode> {
    let root = std::env::args_os()
        .nth(1)
        .map_or_else(|| PathBuf::from("."), PathBuf::from);
    let problems = find_problems(&Sources::read(&root)?)?;
    for problem in &problems {
        println!("{problem}");
    }
    println!("Problems found: {}", problems.len());
    Ok(if problems.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn find_problems(sources: &Sources) -> Result<Vec<String>> {
    let mut problems = loops::find(sources)?;
    problems.extend(rules::tuple_lets(sources)?);
    problems.extend(rules::skipped_unit_tests(sources)?);
    problems.extend(rules::oversized_shared_crate(sources));
    Ok(problems)
}
