//! How long readings are kept. Every read filters by the retention. DynamoDB's TTL only frees the space, a week later.
//!
//! The cut-off is the time before which readings are past retention. A floor is a cut-off from the past that is stored
//! when the retention changes, so that a longer retention does not bring expired readings back.

mod change;
mod effective;

pub(crate) use self::change::{check_confirmed, new_thing, on_domain_change, on_thing_change};
pub use self::{
    change::{UNDO_DAYS, is_shortening},
    effective::{EffectiveRetention, WEEK},
};
