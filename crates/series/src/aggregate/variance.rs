//! The standard deviation by Welford's method, which keeps its digits far from zero too.

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Spread {
    count: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

impl Spread {
    pub fn add(&mut self, value: f64) {
        self.merge(Self { count: 1.0, mean: value, squares: 0.0 });
    }

    pub fn merge(&mut self, other: Self) {
        if other.count > 0.0 {
            let (distance, share) = (other.mean - self.mean, other.count / (self.count + other.count));
            self.squares += other.squares + distance * distance * self.count * share;
            self.mean += distance * share;
            self.count += other.count;
        }
    }

    /// Of a sample, so it takes two values.
    pub fn deviation(self) -> Option<f64> {
        (self.count > 1.0).then(|| (self.squares / (self.count - 1.0)).sqrt())
    }
}
