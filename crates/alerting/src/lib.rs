//! Alerting: the rules and channels that users set, the evaluation of rules, and notifications.
//!
//! A *rule* is a condition on a thing's readings. While the condition is breached, an *alert* is
//! firing. Each change of an alert produces a *notice*, which a *delivery* job sends to a
//! *channel*.
//!
//! | record | holds |
//! |---|---|
//! | `rule#NAME`, `channel#NAME` | a rule or a channel |
//! | `watch#RULE#THING` | the rule's state for one thing; its version orders the transitions |
//! | `alert#ID` | an alert |
//! | `firing#ID` | a copy of the alert while it is firing |
//! | `raised#THING#ID` | an index entry, to find a thing's alerts |
//! | `snooze#THING` | a thing's latest snooze |

mod alert;
mod channel;
pub mod channels;
mod coverage;
mod deliver;
mod delivery;
mod escalation;
pub mod evaluate;
mod evaluation;
pub mod history;
mod mail_lease;
mod notice;
pub mod notify;
mod open_channel;
pub mod paused;
mod rule;
mod rule_state;
pub mod rules;
mod snooze;
pub mod snoozes;
mod stored_rule;
mod tasks;
mod transition;
mod withdrawal;

pub use self::{
    alert::{Alert, AlertState, CloseReason},
    channel::{Channel, ChannelKind, ChannelStatus},
    deliver::{DeliveryOutcome, deliver},
    delivery::Delivery,
    history::purge::purge_thing,
    notice::{Notice, NoticeKind},
    open_channel::OpenChannel,
    rule::Rule,
    snooze::{Snooze, snooze_key},
    tasks::{ApplyRule, RuleTimer},
};
