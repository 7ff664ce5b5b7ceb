//! A domain's saved dashboards and their share links. The `widgets` crate runs the widgets' queries.

mod dashboard;
mod query;
mod range;
mod widget;

pub use dashboard::{Constant, Dashboard};
pub use query::WidgetQuery;
pub use range::DashboardRange;
pub use widget::{
    Column, Control, ControlInput, Gauge, Layout, Limit, LimitColor, Position, Widget, WidgetKind,
};
