//! How long readings are kept. Every read filters by the retention; DynamoDB's TTL only frees the space, a week later.

mod change;
mod effective;

pub(crate) use self::change::{change_domain, change_thing, check_confirmed, new_thing};
pub use self::{
    change::{UNDO_DAYS, is_shortening},
    effective::{Keep, WEEK},
};
