//! Runs the queries of a dashboard's widgets.
//!
//! A reply holds all that is needed to draw one widget, and nothing else, because a share link can
//! call no other route. Things, readings and alerts are read only through `telemetry` and
//! `alerting`, which apply the caller's scope.

mod alerts;
mod buckets;
mod catalog;
mod context;
mod control;
mod figures;
mod formula;
mod latest;
mod map;
mod params;
mod position;
mod reply;
mod run;
mod status;
mod value;

pub use params::WidgetParams;
pub use reply::WidgetData;
pub use run::{preview, run};
