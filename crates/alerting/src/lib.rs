//! Alerts: the rules and channels that people set, the evaluation of rules, and the sending of notifications.
//!
//! | record | holds |
//! |---|---|
//! | `rule#NAME`, `channel#NAME` | what people set |
//! | `watch#RULE#THING` | where a rule stands with a thing. Its version orders their transitions |
//! | `alert#ID` | the history. `firing#ID` is a copy while it fires, and `raised#THING#ID` finds it for a purge |

mod case;
pub mod channels;
mod coverage;
mod deliver;
pub mod evaluate;
pub mod history;
mod mail_lease;
mod notice;
pub mod notify;
mod outlet;
pub mod paused;
mod rule;
pub mod rules;
mod tasks;
mod watch;

pub use self::{
    case::{Breach, Case, Covered, Turn},
    coverage::{Ward, Wards},
    deliver::deliver,
    history::{Alert, Reason, purge_thing},
    mail_lease::{MAX_SMTP_CONNECTIONS, MailLease, MailLeases},
    notice::{Notice, Occasion},
    outlet::{Address, Delivery, Outlet},
    rule::Rule,
    tasks::{ApplyRule, RuleTimer},
    watch::{Arrivals, Lookout, Watch},
};
