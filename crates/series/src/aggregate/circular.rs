//! The mean of angles, for `circular_mean`.

/// The result is rounded to nine decimals, because sines and cosines are inexact. Otherwise the
/// mean of 350 and 10 could be 359.99999999999994.
const STEPS_PER_DEGREE: f64 = 1e9;
/// If the mean vector is shorter than this, its direction comes only from rounding errors.
const MIN_MEAN_LENGTH: f64 = 1e-9;

/// The sum of one unit vector for each angle.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct AngleSum {
    sines: f64,
    cosines: f64,
}

impl AngleSum {
    pub fn add(&mut self, degrees: f64) {
        let (sine, cosine) = (degrees % 360.0).to_radians().sin_cos();
        self.sines += sine;
        self.cosines += cosine;
    }

    pub fn merge(&mut self, other: Self) {
        self.sines += other.sines;
        self.cosines += other.cosines;
    }

    /// The mean of the `count` angles, from 0 to below 360. `None` if they cancel each other out.
    pub fn mean(self, count: u64) -> Option<f64> {
        if self.sines.abs().max(self.cosines.abs()) < MIN_MEAN_LENGTH * count as f64 {
            return None;
        }
        let steps = (self.sines.atan2(self.cosines).to_degrees() * STEPS_PER_DEGREE).round();
        Some(steps.rem_euclid(360.0 * STEPS_PER_DEGREE) / STEPS_PER_DEGREE)
    }
}
