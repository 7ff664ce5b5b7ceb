//! Figures over the values of one bucket.

mod function;
mod sum;
mod summary;

pub use function::Function;
pub use summary::Summary;
