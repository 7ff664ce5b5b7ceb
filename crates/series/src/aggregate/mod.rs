//! Figures over the values of one bucket.

mod function;
mod pairs;
mod spread;
mod sum;
mod summary;

pub use function::{Function, Plan};
pub use pairs::Trail;
pub use summary::Summary;
