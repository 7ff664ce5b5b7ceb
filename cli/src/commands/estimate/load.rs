//! The daily load on a table, and the provisioned capacity that it needs.

pub const DAY: f64 = 86_400.0;
/// Provisioned capacity is sized for this share to be in use.
pub const UTILISATION: f64 = 0.7;
/// All things' days are packed within this time of their closing.
const PACKING_SECONDS: f64 = 4.0 * 3_600.0;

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

    /// The provisioned capacity that carries it while days are packed.
    pub fn capacity(self) -> u64 {
        ((self.steady / DAY + self.packing / PACKING_SECONDS) / UTILISATION).ceil() as u64
    }
}
