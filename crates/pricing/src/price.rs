//! AWS's list prices in dollars, for us-east-1 and before the free tier.

use crate::stack::WORKER_GIGABYTES;

pub const WRITE_UNIT: f64 = 0.625e-6;
pub const READ_UNIT: f64 = 0.125e-6;
pub const WRITE_CAPACITY_HOUR: f64 = 0.000_65;
pub const READ_CAPACITY_HOUR: f64 = 0.000_13;
/// Storage, and its point-in-time recovery.
pub const GIGABYTE_MONTH: f64 = 0.25 + 0.20;
pub const INVOCATION: f64 = 0.2e-6;
/// The HTTP API and a Lambda invocation.
pub const REQUEST: f64 = 1.0e-6 + INVOCATION;
/// EventBridge Scheduler's price for starting one tick.
pub const SCHEDULED_RUN: f64 = 1.0e-6;
pub const ALARM_MONTH: f64 = 0.10;
pub const GIGABYTE_SECOND: f64 = 0.000_013_333_4;
/// The assumed duration of a worker invocation, without the time for its readings. It has not been
/// measured on AWS.
const WORKER_SECONDS: f64 = 0.05;
pub const WORKER_INVOCATION: f64 = INVOCATION + WORKER_SECONDS * WORKER_GIGABYTES * GIGABYTE_SECOND;

/// The cost of the requests, and of the run time of the metrics function and the worker. The run
/// times are assumed, and have not been measured on AWS.
pub fn compute_dollars(requests: f64, readings: f64) -> f64 {
    requests * REQUEST + (requests * 0.025 + readings * 0.000_3) * GIGABYTE_SECOND
}
