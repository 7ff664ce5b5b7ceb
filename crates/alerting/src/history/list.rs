//! Lists alerts, in one domain or in all the caller's domains.

use series::Range;
use shared::{
    access::{Access, Caller, View},
    domains,
    models::{Domain, marks},
};
use store::{Error, Name, Page, PageItem, PageRequest, Query, Result, records};

use super::viewer::Viewer;
use crate::alert::{ALERT_PREFIX, Alert, AlertState, FIRING_PREFIX, StoredAlert};

const MAX_DOMAINS_PER_PAGE: usize = 1_000;

/// Which alerts to list. A field that is `None` matches every alert.
#[derive(Default)]
pub struct AlertFilter {
    pub state: Option<AlertState>,
    pub rule: Option<Name>,
    pub thing: Option<Name>,
}

impl AlertFilter {
    fn matches(&self, alert: &Alert) -> bool {
        self.state.is_none_or(|state| state == alert.state)
            && self.rule.as_ref().is_none_or(|rule| *rule == alert.rule)
            && self
                .thing
                .as_ref()
                .is_none_or(|thing| *thing == alert.thing)
    }
}

/// Lists the alerts that fired in `range`, newest first.
pub async fn list(
    access: &Access<View>,
    range: Range,
    filter: &AlertFilter,
    request: &PageRequest,
) -> Result<Page<Alert>> {
    read_page(&Viewer::of(access), range, filter, request).await
}

async fn read_page(
    viewer: &Viewer<'_>,
    range: Range,
    filter: &AlertFilter,
    request: &PageRequest,
) -> Result<Page<Alert>> {
    let records = &viewer.records;
    let times = viewer.times();
    let mut range = range.intersection(times);
    // An alert that fired before the scope began, and still fires, is shown as firing from then.
    if filter.state == Some(AlertState::Firing) && range.contains(times.from) {
        range.from = Range::ALL.from;
    }
    // DynamoDB refuses bounds that are in the wrong order.
    range.to = range.to.max(range.from);
    let prefix = match filter.state {
        Some(AlertState::Firing) => FIRING_PREFIX,
        _ => ALERT_PREFIX,
    };
    let query = Query {
        backward: true,
        ..records.query(records::time_range_keys(prefix, range))
    };
    let paginator = records.paginator(query, request)?;
    let mut paginator = paginator.hiding_skipped_if(viewer.scope.is_some());
    while let Some(found) = records.read_page::<_, StoredAlert>(&mut paginator).await? {
        let mut matching = Vec::new();
        for mut listed in found {
            listed.item.alert = viewer.show(listed.item.alert);
            if filter.matches(&listed.item.alert) {
                matching.push(listed);
            }
        }
        paginator.extend(viewer.keep_visible(matching).await?);
    }
    Ok(paginator.finish().map(|stored| stored.alert))
}

/// A position in the list of all domains' alerts. Its text is `FINISHED` between two domains, and
/// `FINISHED/DOMAIN/POSITION` within a domain.
struct Cursor {
    /// The last domain that has been listed completely. Empty at the start.
    finished_domain: String,
    /// The domain that has been listed in part, and the position in it.
    partial: Option<(String, String)>,
}

impl Cursor {
    fn parse(text: Option<&str>) -> Self {
        let mut parts = text.unwrap_or_default().splitn(3, '/').map(str::to_owned);
        Self {
            finished_domain: parts.next().unwrap_or_default(),
            partial: parts.next().zip(parts.next()),
        }
    }

    fn position_in(&self, domain: &str) -> Option<String> {
        let (partial_domain, position) = self.partial.as_ref()?;
        (partial_domain == domain).then(|| position.clone())
    }

    fn text_at(&self, domain: &str, position: &str) -> String {
        format!("{}/{domain}/{position}", self.finished_domain)
    }
}

/// Lists the firing alerts of all the caller's domains, domain by domain.
pub async fn list_firing_in_all_domains(
    caller: &Caller,
    request: &PageRequest,
) -> Result<Page<Alert>> {
    let mut cursor = Cursor::parse(request.after.as_deref());
    let domains_request = PageRequest {
        limit: MAX_DOMAINS_PER_PAGE,
        after: Some(cursor.finished_domain.clone()).filter(|name| !name.is_empty()),
    };
    let domains = domains::list_with_scopes(caller, &domains_request).await?;
    let filter = AlertFilter {
        state: Some(AlertState::Firing),
        ..AlertFilter::default()
    };
    let mut items = Vec::new();
    let mut next = domains.next;
    let finished_before = cursor.finished_domain.clone();
    for listed_domain in domains.items {
        let name = listed_domain.position;
        let (domain, scope) = listed_domain.item;
        let is_budget_spent =
            caller.store().is_budget_spent() && !cursor.finished_domain.is_empty();
        if items.len() >= request.limit || is_budget_spent {
            next = Some(cursor.finished_domain);
            break;
        }
        if marks::may_have_rules(&domain) {
            let viewer = Viewer {
                caller,
                scope: scope.as_ref(),
                records: Domain::records(caller.store(), &domain),
            };
            let request = PageRequest {
                limit: request.limit - items.len(),
                after: cursor.position_in(&name),
            };
            let page = match read_page(&viewer, Range::ALL, &filter, &request).await {
                // The next request has its whole budget for this domain's hidden alerts.
                Err(Error::QueryTooLarge(_)) if cursor.finished_domain != finished_before => {
                    next = Some(cursor.finished_domain);
                    break;
                }
                page => page?,
            };
            items.extend(page.items.into_iter().map(|listed| PageItem {
                position: cursor.text_at(&name, &listed.position),
                item: listed.item,
            }));
            if let Some(position) = page.next {
                next = Some(cursor.text_at(&name, &position));
                break;
            }
        }
        cursor.finished_domain = name;
    }
    Ok(Page {
        items,
        next,
        unreadable: 0,
    })
}
