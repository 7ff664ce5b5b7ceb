//! AWS's list prices, and a model of what readings use of DynamoDB and Lambda. `thingstead estimate`
//! and the usage report both take their figures from here.

pub mod load;
pub mod model;
pub mod price;
pub mod stack;

/// The bytes in a gigabyte, as AWS bills storage.
pub const GIGABYTE: f64 = (1 << 30) as f64;
