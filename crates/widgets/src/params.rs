//! The query parameters of a widget's data. None of them selects more things or more fields than the
//! widget does.

use std::collections::BTreeSet;

use dashboards::{Dashboard, DashboardRange};
use jiff::Timestamp;
use serde::Deserialize;
use series::{Range, Zone, bucket::Buckets, quote, time::parse_bound};
use shared::models::Label;
use store::{Error, Result};
use telemetry::{MAX_BUCKETS, abbreviated_list};
use utoipa::IntoParams;

/// The query parameters of a widget's data.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WidgetParams {
    /// The start of the range, inclusive: an RFC 3339 instant, a date or local time in the domain's
    /// time zone, an epoch number, or an offset such as `-24h`.
    from: Option<String>,
    /// The end of the range, exclusive. It takes the same forms as `from`. The default is now.
    to: Option<String>,
    /// In place of `from` and `to`: a range as a dashboard has it, such as `-7d` or `last_month`.
    /// The default is the widget's range, or else the dashboard's.
    range: Option<String>,
    /// Only things with this label, written as `key:value`. The key must be one of the dashboard's
    /// `variables`. Repeat it for several keys.
    #[serde(default)]
    #[param(value_type = Vec<String>)]
    label: Vec<Label>,
    /// For a chart without `every`: choose a round bucket size that gives at most this many buckets.
    /// The default is 200, or fewer for bars and for a chart of many series.
    #[param(minimum = 1, maximum = 10_000)]
    points: Option<i64>,
}

impl WidgetParams {
    /// The time that the widget shows. `saved` is the definition's `range`.
    ///
    /// A span such as `-1y` starts at an edge of the widget's `buckets`, because a part of the first
    /// month would be taken for the whole month.
    pub(crate) fn range(
        &self,
        saved: Option<&str>,
        buckets: Option<&Buckets>,
        now: Timestamp,
        zone: &Zone,
    ) -> Result<Range> {
        let has_bound = self.from.is_some() || self.to.is_some();
        if has_bound && self.range.is_some() {
            let detail = "give either `range`, or `from` and `to`";
            return Err(Error::invalid("range", detail));
        }
        let relative = match self.range.as_deref().or(saved) {
            Some(text) => text
                .parse::<DashboardRange>()
                .map_err(|why| Error::malformed("range", why))?,
            None => DashboardRange::default(),
        };
        let mut range = relative.resolve(now, zone);
        if !has_bound {
            if let DashboardRange::Span(_) = relative
                && let Some(buckets) = buckets
            {
                range.from = buckets.containing(range.from).from;
            }
            return Ok(range);
        }

        let parse = |name, text: &Option<String>| {
            let bound = text.as_ref().map(|text| parse_bound(text, zone, now));
            bound.transpose().map_err(|why| Error::malformed(name, why))
        };
        let to = parse("to", &self.to)?.unwrap_or(now);
        let usual_from = to.checked_sub(range.to.duration_since(range.from));
        let from = parse("from", &self.from)?.or(usual_from.ok()).unwrap_or(to);
        if from > to {
            return Err(Error::invalid(
                "from",
                format!("{from} is after `to`, {to}"),
            ));
        }
        Ok(Range { from, to })
    }

    /// The labels by which the reader narrows the widget.
    pub(crate) fn variables(&self, dashboard: &Dashboard) -> Result<&[Label]> {
        let mut keys = BTreeSet::new();
        for label in &self.label {
            let key = label.key().to_owned();
            if !dashboard.variables.contains(&key) {
                let choice = match dashboard.variables.as_slice() {
                    [] => "it has none".to_owned(),
                    variables => format!("choose from {}", abbreviated_list(variables)),
                };
                let detail = format!(
                    "{} is not a variable of this dashboard; {choice}",
                    quote(&key)
                );
                return Err(Error::invalid("label", detail));
            }
            if let Some(key) = keys.replace(key) {
                let detail = format!("the variable {} takes only one value", quote(&key));
                return Err(Error::invalid("label", detail));
            }
        }
        Ok(&self.label)
    }

    pub(crate) fn points(&self) -> Result<Option<usize>> {
        match self.points.map(usize::try_from) {
            None => Ok(None),
            Some(Ok(points @ 1..=MAX_BUCKETS)) => Ok(Some(points)),
            Some(_) => Err(Error::invalid(
                "points",
                format!("this is from 1 to {MAX_BUCKETS}"),
            )),
        }
    }
}
