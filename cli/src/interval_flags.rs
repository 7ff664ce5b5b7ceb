//! The flags that say how a field behaves between two of its values.

use crate::client::paths::Parameter;

/// Each flag wins over the field's setting of the same name.
#[derive(Default, PartialEq, clap::Args)]
pub struct IntervalFlags {
    /// How a value moves until the next, for integral and time_mean [default: the field's setting,
    /// or else linear where readings are evenly spaced]
    #[arg(long, value_parser = ["linear", "step"])]
    interpolation: Option<String>,
    /// The longest time that one value stands for, such as 1h [default: the field's setting]
    #[arg(long, value_name = "DURATION")]
    hold: Option<String>,
    /// What a fall means for increase: a restart from 0, a replaced meter, or negative growth
    /// [default: the field's setting, or else each fall is judged by the values around it]
    #[arg(long, value_parser = ["resets", "meter", "net"])]
    counter: Option<String>,
    /// A meter's fastest real growth, in units an hour [default: the field's setting]
    #[arg(long, value_name = "RATE")]
    max_rate: Option<String>,
}

impl IntervalFlags {
    pub fn parameters(&self) -> [Parameter<'static>; 4] {
        [
            ("interpolation", self.interpolation.clone()),
            ("hold", self.hold.clone()),
            ("counter", self.counter.clone()),
            ("max_rate", self.max_rate.clone()),
        ]
    }
}
