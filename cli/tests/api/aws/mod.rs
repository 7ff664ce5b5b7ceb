//! How the program and the functions find and reach AWS, against stand-ins on loopback.

mod credentials;
mod stack;
mod stand_in;
mod tables;
pub mod tls;

use self::stand_in::{Aws, stack};
use crate::{
    init::{Account, assert_contains_all},
    serve::stderr_of_failure,
    support::*,
};

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
fn output(mut command: std::process::Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
