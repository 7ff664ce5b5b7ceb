//! Alerting: the rules and channels that users set, the evaluation of rules, and notifications.
//!
//! A *rule* is a condition on a thing's readings. While the condition is breached, an *alert* is
//! firing. Each change of an alert produces a *notice*, which a *delivery* job sends to a
//! *channel*. On a channel for people, the notice first waits in an *outbox*, and goes out in one
//! *message* with the other notices that are due.
//!
//! | record | holds |
//! |---|---|
//! | `rule#NAME`, `channel#NAME` | a rule or a channel |
//! | `watch#RULE#THING` | the rule's state for one thing; its version orders the transitions |
//! | `alert#ID` | an alert |
//! | `firing#ID` | a copy of the alert while it is firing |
//! | `raised#THING#ID` | an index entry, to find a thing's alerts |
//! | `snooze#THING` | a thing's latest snooze |
//! | `outbox#CHANNEL#RECIPIENT#KEY` | a notice that waits to be sent |
//! | `message#CHANNEL#RECIPIENT` | the message that an outbox is sending |

mod alert;
mod attempt;
mod channel;
pub mod channels;
mod coverage;
mod deliver;
mod delivery;
mod escalation;
pub mod evaluate;
mod evaluation;
mod exceptions;
mod grouping;
pub mod history;
mod mail_lease;
mod notice;
pub mod notify;
mod open_channel;
mod outbox;
pub mod paused;
mod recipients;
mod rule;
mod rule_state;
pub mod rule_warnings;
pub mod rules;
mod sampled_things;
mod send_outbox;
mod snooze;
pub mod snoozes;
mod stored_rule;
mod tasks;
mod transition;
mod webhook_headers;
mod withdrawal;

pub use self::{
    alert::{Alert, AlertState, CloseReason},
    channel::{Channel, ChannelKind, ChannelStatus},
    deliver::{DeliveryOutcome, deliver},
    delivery::Delivery,
    history::purge::purge_thing,
    notice::{Notice, NoticeKind},
    open_channel::OpenChannel,
    outbox::SendOutbox,
    rule::Rule,
    send_outbox::send_outbox,
    snooze::{Snooze, snooze_key},
    tasks::{ApplyRule, RuleTimer},
};
