//! Running variance by Welford's method, which stays accurate when the mean is large.

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Variance {
    count: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squared_deviations: f64,
}

impl Variance {
    pub fn add(&mut self, value: f64) {
        self.merge(Self {
            count: 1.0,
            mean: value,
            squared_deviations: 0.0,
        });
    }

    pub fn merge(&mut self, other: Self) {
        if other.count > 0.0 {
            let distance = other.mean - self.mean;
            let weight = other.count / (self.count + other.count);
            self.squared_deviations +=
                other.squared_deviations + distance * distance * self.count * weight;
            self.mean += distance * weight;
            self.count += other.count;
        }
    }

    /// The sample standard deviation, which needs at least two values.
    pub fn standard_deviation(self) -> Option<f64> {
        (self.count > 1.0).then(|| (self.squared_deviations / (self.count - 1.0)).sqrt())
    }
}
