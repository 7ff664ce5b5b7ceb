//! The query parameters of the functions that work on intervals.

use serde::Deserialize;
use series::{
    Period,
    aggregate::{CounterKind, Interpolation, IntervalSettings},
};
use store::Error;
use utoipa::IntoParams;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct IntervalParams {
    /// How a value moves until the next value, for `integral` and `time_mean`: `linear` or `step`.
    /// The default is the field's setting, or else `linear` where the readings are evenly spaced.
    #[param(value_type = Option<String>, pattern = "^(linear|step)$")]
    pub interpolation: Option<Interpolation>,
    /// The longest time that one value stands for, such as `1h`. The newest value then counts for
    /// that long too, but not past now. `increase` and `max_gap` ignore it. The default is the
    /// field's setting.
    #[param(value_type = Option<String>)]
    pub hold: Option<Period>,
    /// What a fall of the value means for `increase`: `resets` for a restart from 0, `meter` for a
    /// replaced meter, or `net` for negative growth. The default is the field's setting, or else
    /// each fall is judged by the values around it.
    #[param(value_type = Option<String>, pattern = "^(resets|meter|net)$")]
    pub counter: Option<CounterKind>,
    /// A meter's fastest real growth, in units an hour. `increase` takes a faster rise for a
    /// replacement of the meter. The default is the field's setting.
    pub max_rate: Option<f64>,
}

impl IntervalParams {
    pub(super) fn settings(&self) -> Result<IntervalSettings, Error> {
        if self.hold.is_some_and(|hold| hold.seconds() == 0) {
            return Err(Error::invalid("hold", "this must be longer than zero"));
        }
        if let Some(max_rate) = self.max_rate {
            if !max_rate.is_finite() {
                return Err(Error::malformed("max_rate", "this is not a number"));
            }
            if max_rate <= 0.0 {
                return Err(Error::invalid("max_rate", "this must be above 0"));
            }
            if matches!(self.counter, Some(CounterKind::Resets | CounterKind::Net)) {
                return Err(Error::invalid(
                    "max_rate",
                    "this is only for `counter=meter`",
                ));
            }
        }
        Ok(IntervalSettings {
            interpolation: self.interpolation,
            hold: self.hold,
            counter: self.counter,
            max_rate: self.max_rate,
        })
    }
}
