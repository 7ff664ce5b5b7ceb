//! A domain's profiles, which give units and field settings to every thing with certain labels.
//!
//! Each profile is a record `profile#NAME`. The `fields` crate defines a profile and merges it with
//! a thing's own settings. This crate stores profiles, and refuses a change of a profile or a thing
//! after which a thing's expressions would not fit together.

mod combination;
mod effective;
mod storage;

pub use combination::CombinationCheck;
pub use effective::{EffectiveField, ThingFields, load_current};
pub use fields::Profile;
pub use storage::{SavedProfile, delete, get, list, put};
