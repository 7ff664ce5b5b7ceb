//! Alerts: the rules and channels that people set, the evaluation of rules, and the sending of notifications.
//!
//! | record | holds |
//! |---|---|
//! | `rule#NAME`, `channel#NAME` | what people set |
//! | `watch#RULE#THING` | where a rule stands with a thing. Its version orders their transitions |
//! | `alert#ID` | the history. `firing#ID` is a copy while it fires, and `raised#THING#ID` finds it for a purge |

pub mod channels;
mod coverage;
mod deliver;
mod delivery;
pub mod evaluate;
mod evaluation;
pub mod history;
mod mail_lease;
mod notice;
pub mod notify;
pub mod paused;
mod rule;
mod rule_state;
pub mod rules;
mod tasks;

pub use self::{
    coverage::{CoveredThing, RuleCoverage},
    deliver::deliver,
    delivery::{Delivery, Destination, OpenChannel},
    evaluation::{ApplicableRule, Breach, Evaluation, Transition},
    history::{Alert, CloseReason, purge_thing},
    mail_lease::{MAX_SMTP_CONNECTIONS, MailLease, MailLeases},
    notice::{Notice, NoticeKind},
    rule::Rule,
    rule_state::{ArrivalRun, RuleState, RuleWithState},
    tasks::{ApplyRule, RuleTimer},
};
