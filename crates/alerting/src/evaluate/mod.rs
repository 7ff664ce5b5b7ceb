//! Decides when alerts fire and resolve.
//!
//! Stream records and timers only say which rule and thing to evaluate. The decision comes from the
//! stored rows, so a repeated or reordered trigger is harmless.
//!
//! A *threshold rule* tests a field's value with `above`, `below`, `outside` or `equals`. A *silence
//! rule* has `silent_for`. A *breach* is a period in which a rule's condition holds.

mod delayed;
mod late;
mod limits;
mod new_rows;
mod preview;
mod replay;
mod review;
mod samples;
mod silence;
mod steps;
mod stream_row;
mod suppression;
mod threshold;

pub use self::{
    new_rows::evaluate_new_rows,
    preview::{RulePreview, preview},
    review::{apply_rule, review, review_thing},
    steps::evaluate_rule,
    stream_row::StreamRow,
};
