//! The steps by which a rule notifies more channels while nobody acknowledges its alert.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use series::{InputError, Period};
use store::Name;
use utoipa::ToSchema;

const MAX_STEPS: usize = 5;
/// The limit for all steps together. An alert's end notifies them all in one transaction.
const MAX_CHANNELS: usize = 20;
const MAX_WAIT_SECONDS: i64 = 30 * 86_400;

/// One step of a rule's `escalate`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EscalationStep {
    /// How long after the alert's first notification, or after the end of a snooze, the step is due.
    #[schema(value_type = String, example = "30m")]
    pub after: Period,
    /// The channels to notify. A caller who has a scope gets an empty list.
    #[schema(value_type = Vec<Name>)]
    pub channels: BTreeSet<Name>,
}

/// A step that was taken for an alert.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Escalation {
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// The step's `after`.
    #[schema(value_type = String, example = "30m")]
    pub after: Period,
}

impl EscalationStep {
    pub(crate) fn wait(&self) -> SignedDuration {
        SignedDuration::from_secs(self.after.seconds())
    }

    /// Whether a step with this wait, or a longer one, has been taken.
    pub(crate) fn is_passed(&self, taken: &[Escalation]) -> bool {
        taken
            .iter()
            .any(|escalation| escalation.after.seconds() >= self.after.seconds())
    }
}

/// Validates the steps that a user has sent, and returns the first error.
pub(crate) fn check(steps: &[EscalationStep]) -> Result<(), InputError> {
    let invalid = |detail: &str| Err(InputError::for_field("escalate", detail));
    if steps.len() > MAX_STEPS {
        return invalid("a rule has at most 5 escalation steps");
    }
    if steps.iter().map(|step| step.channels.len()).sum::<usize>() > MAX_CHANNELS {
        return invalid("the steps together have at most 20 channels");
    }
    let mut previous_wait = 0;
    for step in steps {
        let wait = step.after.seconds();
        if !(1..=MAX_WAIT_SECONDS).contains(&wait) {
            return invalid("a step's `after` is from 1s to 30d");
        }
        if wait <= previous_wait {
            return invalid(
                "each step's `after` must be longer than the one before, since all count from the first notification",
            );
        }
        if step.channels.is_empty() {
            return invalid("each step needs at least one channel");
        }
        previous_wait = wait;
    }
    Ok(())
}
