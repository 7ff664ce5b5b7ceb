//! A domain's saved dashboards and their share links. The `widgets` crate runs the widgets' queries.

mod check;
pub mod coordinates;
mod dashboard;
mod inventory;
mod query;
mod range;
mod schema;
mod scoped;
mod share_tokens;
pub mod shares;
mod storage;
mod suggestion;
mod unmatched;
mod variables;
mod widget;

pub use check::check_query_types;
pub use dashboard::{Constant, Dashboard};
pub use query::WidgetQuery;
pub use range::DashboardRange;
pub use schema::extensible_schema;
pub use storage::{SavedDashboard, delete, get, list, load, put, replace_thing};
pub use suggestion::suggest;
pub use variables::{Variable, Variables, variables};
pub use widget::{
    Column, Control, ControlInput, Gauge, Layout, Limit, LimitColor, Position, Widget, WidgetKind,
};
