//! The daily load on a table, and the provisioned capacity that it needs.

pub const DAY: f64 = 86_400.0;
/// The share of the provisioned capacity that should be in use.
pub const UTILISATION: f64 = 0.7;
/// The worker packs every thing's day within this time after the day closes.
const PACKING_SECONDS: f64 = 4.0 * 3_600.0;

/// The load on one table or index.
#[derive(Debug)]
pub struct TableLoad {
    /// `TABLE` or `TABLE/INDEX`.
    pub name: &'static str,
    pub reads: Load,
    pub writes: Load,
}

/// Capacity units in a day.
#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    /// Spread over the whole day.
    pub steady: f64,
    /// Spread over the hours in which days are packed.
    pub packing: f64,
}

impl Load {
    pub fn units(self) -> f64 {
        self.steady + self.packing
    }

    /// The provisioned capacity that this load needs at its peak, while days are being packed.
    pub fn capacity(self) -> u64 {
        ((self.steady / DAY + self.packing / PACKING_SECONDS) / UTILISATION).ceil() as u64
    }
}
