//! Prints one line for each check, as soon as its result is known.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use runtime::escape_for_terminal;

use super::failure::{Failure, Kind, Outcome};
use crate::say;

/// The checks. The report prints each variant's name in lower case.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Metrics,
    Console,
    Users,
    Domains,
    Memberships,
    Things,
    Alerts,
    Adapters,
    Portal,
    Reading,
    Gzip,
    Encoding,
    Stream,
    Tick,
    Rule,
    Cleanup,
}

/// The checks that are printed in every run. `Cleanup` is printed only if there may be a domain to
/// delete.
const ALWAYS_LISTED: [Check; 15] = [
    Check::Metrics,
    Check::Console,
    Check::Users,
    Check::Domains,
    Check::Memberships,
    Check::Things,
    Check::Alerts,
    Check::Adapters,
    Check::Portal,
    Check::Reading,
    Check::Gzip,
    Check::Encoding,
    Check::Stream,
    Check::Tick,
    Check::Rule,
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Passed,
    Failed,
    /// The stack was deployed without this function, which is not a failure.
    Off,
    Skipped,
}

/// The results of the checks that have been printed so far.
#[derive(Default)]
pub struct Report(BTreeMap<Check, State>);

impl Report {
    fn print(&mut self, check: Check, state: State, text: &str) {
        let label = match state {
            State::Passed => "ok",
            State::Failed => "FAIL",
            State::Off => "off",
            State::Skipped => "skip",
        };
        let name = format!("{check:?}").to_lowercase();
        say!("{label:<5} {name:<12} {}", escape_for_terminal(text));
        self.0.insert(check, state);
    }

    /// Prints the check's result, unless the check was interrupted. Returns whether it passed.
    pub fn record(&mut self, check: Check, outcome: Outcome) -> bool {
        match &outcome {
            Ok(text) => self.print(check, State::Passed, text),
            Err(Failure {
                kind: Kind::Interrupted,
                ..
            }) => {}
            Err(Failure { cause, advice, .. }) => {
                self.print(
                    check,
                    State::Failed,
                    &format!("{}. {advice}", cause.trim_end_matches('.')),
                );
            }
        }
        outcome.is_ok()
    }

    /// Records a check and returns its value, which later checks need. `text` is printed if the
    /// check passed.
    pub fn record_value<T>(&mut self, check: Check, outcome: Outcome<T>, text: &str) -> Option<T> {
        let mut kept = None;
        let outcome = outcome.map(|value| kept = Some(value));
        self.record(check, outcome.map(|()| text.to_owned()));
        kept
    }

    /// Records the check of a function that the template's `parameter` can switch off. Returns
    /// whether the check passed.
    pub fn record_optional(&mut self, check: Check, parameter: &str, outcome: Outcome) -> bool {
        if outcome
            .as_ref()
            .is_err_and(|failure| failure.kind == Kind::NoRoute)
        {
            self.record_disabled(
                check,
                &format!("no route leads to the function, as in a stack with {parameter}=false"),
            );
            return false;
        }
        self.record(check, outcome)
    }

    pub fn record_disabled(&mut self, check: Check, text: &str) {
        self.print(check, State::Off, text);
    }

    pub fn is_disabled(&self, check: Check) -> bool {
        self.0.get(&check) == Some(&State::Off)
    }

    pub fn skip_remaining(&mut self, reason: &str) {
        for check in ALWAYS_LISTED {
            if !self.0.contains_key(&check) {
                self.print(check, State::Skipped, reason);
            }
        }
    }

    /// Returns an error if any check failed.
    pub fn finish(&self) -> Result<()> {
        let failed = self
            .0
            .values()
            .filter(|state| **state == State::Failed)
            .count();
        ensure!(failed == 0, "{failed} of {} checks failed", self.0.len());
        Ok(())
    }
}
