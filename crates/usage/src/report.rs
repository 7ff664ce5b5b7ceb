//! The usage of a domain in a month, as the API shows it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use store::Name;
use utoipa::ToSchema;

use crate::month::Month;

/// What a reply says about its costs.
pub const COST_NOTE: &str = "Estimated at AWS's on-demand list prices for us-east-1, with one request \
    for each reading. It leaves out queries, alert rules, and the fixed costs that all domains share.";

/// What a domain has used in one month. A reading belongs to the month of its own timestamp, so a
/// late reading or an import raises the figures of that month.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    pub domain: Name,
    /// The domain's display name.
    pub name: Option<String>,
    /// The calendar month, in UTC.
    #[schema(value_type = String, example = "2026-11")]
    pub month: Month,
    /// The things that existed at any time in the month, and at least `reporting_things`. It is null
    /// if the domain has too many things to read within one request.
    pub things: Option<u64>,
    /// The things that have at least one reading in the month.
    pub reporting_things: u64,
    /// The readings whose time is in the month, including those that were deleted or have expired
    /// since. A reading that is sent again counts once.
    pub readings: u64,
    /// The estimated size in DynamoDB of the readings that were within retention at `counted_until`.
    pub bytes_stored: u64,
    /// The notifications that a receiver accepted in the month, up to now. A mail counts once for
    /// each recipient.
    pub notices: u64,
    /// The sum of the two following costs, in US dollars.
    pub cost_usd: f64,
    /// The cost of receiving the month's readings.
    pub readings_cost_usd: f64,
    /// The cost of storing readings, for each day of the month up to `counted_until`.
    pub storage_cost_usd: f64,
    /// Readings and storage are counted up to this time.
    #[schema(value_type = String)]
    pub counted_until: Timestamp,
    /// Whether the whole month is counted.
    pub complete: bool,
    /// When the domain was deleted. Only operators see deleted domains.
    #[schema(value_type = Option<String>)]
    pub deleted_at: Option<Timestamp>,
    /// What the cost assumes and leaves out.
    pub cost_note: String,
}

impl Usage {
    pub(crate) fn is_empty(&self) -> bool {
        self.things == Some(0)
            && self.bytes_stored == 0
            && self.notices == 0
            && self.cost_usd == 0.0
    }
}

/// A domain's usage in one month, and in the months before it.
#[derive(Debug, Serialize, ToSchema)]
pub struct DomainUsage {
    #[serde(flatten)]
    pub usage: Usage,
    /// The months that `earlier` asks for, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Usage>,
}
