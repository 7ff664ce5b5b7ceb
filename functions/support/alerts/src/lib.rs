//! The alerts function: the HTTP routes for rules, channels, alerts and snoozes. The worker
//! evaluates rules and delivers notifications.

mod alerts;
mod channels;
mod rules;
mod snoozes;

use utoipa_axum::{router::OpenApiRouter, routes};

/// The function's routes. They use the [`alerting::notify::Notifier`] in a request's extensions, or
/// the default notifier if there is none.
pub fn routes() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(rules::list_rules))
        .routes(routes!(
            rules::put_rule,
            rules::get_rule,
            rules::delete_rule
        ))
        .routes(routes!(rules::preview_rule))
        .routes(routes!(channels::list_channels))
        .routes(routes!(
            channels::put_channel,
            channels::get_channel,
            channels::delete_channel
        ))
        .routes(routes!(channels::test_channel))
        .routes(routes!(alerts::list_alerts))
        .routes(routes!(alerts::restore_alert))
        .routes(routes!(alerts::acknowledge_alert))
        .routes(routes!(alerts::list_firing))
        .routes(routes!(snoozes::list_snoozes))
        .routes(routes!(
            snoozes::put_snooze,
            snoozes::get_snooze,
            snoozes::end_snooze
        ))
}
