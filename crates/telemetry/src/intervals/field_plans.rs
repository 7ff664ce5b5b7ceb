//! Combines a query's settings with the settings and corrections of one thing's fields.

use fields::FieldModel;
use jiff::Timestamp;
use series::{
    Range,
    aggregate::{
        CounterBreak, CounterCorrections, IntervalSettings, MeterReadings, Plan, PriorValues,
    },
    time::from_nanos,
};
use shared::metrics::ThingReadings;
use store::Result;

use crate::FieldFilter;

/// Says how the intervals of each of a thing's fields are computed.
#[derive(Clone, Copy)]
pub(crate) struct FieldPlans<'a> {
    thing_readings: &'a ThingReadings,
    model: &'a FieldModel,
    fields: &'a FieldFilter,
    plan: Plan,
    /// The range in which values may be read. A replacement outside it is ignored, like a value.
    context: Range,
}

impl<'a> FieldPlans<'a> {
    pub async fn load(
        thing_readings: &'a ThingReadings,
        fields: &'a FieldFilter,
        plan: Plan,
        context: Range,
    ) -> Result<Self> {
        Ok(Self {
            thing_readings,
            model: thing_readings.field_model().await?,
            fields,
            plan,
            context,
        })
    }

    fn plan_for(&self, field: &str) -> Plan {
        let Some(settings) = self.model.settings(field) else {
            return self.plan;
        };
        self.plan.with_settings(IntervalSettings {
            interpolation: settings.interpolation,
            hold: settings.hold,
            counter: settings.counter,
            max_rate: settings.max_rate_per_hour(),
        })
    }

    fn corrects_counters(&self) -> bool {
        self.plan.tracks_counter && !self.fields.is_raw()
    }

    /// An empty list of the field's values before `from`.
    pub fn prior_values(&self, field: &str, from: Timestamp) -> PriorValues {
        let corrections = if self.corrects_counters() {
            self.corrections(field)
        } else {
            CounterCorrections::default()
        };
        PriorValues::new(self.plan_for(field), corrections, from.as_nanosecond())
    }

    fn corrections(&self, field: &str) -> CounterCorrections {
        let mut corrections = CounterCorrections::default();
        for calibration in self.model.calibrations(field) {
            let from = calibration.from.as_nanosecond();
            corrections.scales.push((from, calibration.scale));
        }
        let breaks = &mut corrections.breaks;
        for corrected_at in self.model.input_corrections(field) {
            let time = corrected_at.as_nanosecond();
            breaks.push(CounterBreak { time, meters: None });
        }
        for replacement in self.model.replacements(field) {
            if !self.context.contains(replacement.at) {
                continue;
            }
            let time = replacement.at.as_nanosecond();
            let meters = Some(MeterReadings {
                old: replacement.old,
                new: replacement.new,
            });
            // The field's own replacement says how to count across a correction at the same time.
            match breaks.binary_search_by_key(&time, |other| other.time) {
                Ok(index) => breaks[index].meters = meters,
                Err(index) => breaks.insert(index, CounterBreak { time, meters }),
            }
        }
        corrections
    }

    /// The field and the time of each recorded replacement that the query counts.
    pub fn replacements(self) -> Vec<(&'a str, Timestamp)> {
        let mut replacements = Vec::new();
        for correction in &self.thing_readings.thing().corrections {
            if let Some(at) = correction.at
                && self.corrects_counters()
                && self.context.contains(at)
                && self.fields.matches(&correction.field)
            {
                replacements.push((correction.field.as_str(), at));
            }
        }
        replacements
    }

    /// Until when the field's value from `time` counts if it is the newest value.
    pub fn held_until(&self, field: &str, time: Timestamp) -> Timestamp {
        self.hold_after(self.plan_for(field), time)
    }

    fn hold_after(&self, plan: Plan, time: Timestamp) -> Timestamp {
        let end = time.as_nanosecond() + plan.hold().unwrap_or(0);
        let now = self.thing_readings.now().as_nanosecond();
        from_nanos(end.min(now)).max(time)
    }

    /// The time by which all intervals have ended, if the thing's last reading is from `last`.
    pub fn end_of_intervals(&self, last: Timestamp) -> Timestamp {
        let mut end = self.hold_after(self.plan, last);
        for field in self.model.all_settings().keys() {
            if self.fields.matches(field) {
                end = end.max(self.held_until(field, last));
            }
        }
        let replacements = self.replacements();
        replacements.iter().fold(end, |end, (_, at)| end.max(*at))
    }
}
