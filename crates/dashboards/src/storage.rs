//! Creates, reads, lists and deletes a domain's dashboards.

use serde::{Deserialize, Serialize};
use shared::{
    access::{Access, Edit, System, View, ViewDashboard},
    audit_log::AuditLog,
    domains,
    models::{
        Domain, Role,
        marks::{is_being_restored, records_version},
    },
};
use store::{
    Attempt, Error, Name, Page, PageRequest, Query, Result, Stored, Write,
    named_record::{self, NamedRecord, PutOutcome},
    random_id,
    records::{DomainRecords, etag},
    retry_on_conflict,
};
use telemetry::VisibleThings;

use crate::{dashboard::Dashboard, inventory::Inventory, scoped, share_tokens, unmatched};

const MAX_DASHBOARDS: usize = 100;
/// On a domain's item while the domain has dashboards: a value that changes with each change to
/// them. Cached definitions are found by this value.
const DASHBOARDS_VERSION: &str = "$dashboards";

/// The body of a `dashboard#NAME` record.
#[derive(Serialize, Deserialize)]
struct StoredDashboard {
    /// Tells this dashboard from an earlier dashboard of the same name.
    id: String,
    dashboard: Dashboard,
}

impl NamedRecord for StoredDashboard {
    const PREFIX: &'static str = "dashboard#";
    const NOUN: &'static str = "dashboard";
    type Reply = Dashboard;

    fn into_reply(self) -> Dashboard {
        self.dashboard
    }
}

/// The result of saving a dashboard.
pub struct SavedDashboard {
    pub outcome: PutOutcome,
    pub warnings: Vec<String>,
}

/// The definition as it is stored, from which widgets run. It may name things that the caller
/// cannot see, so it must not be sent to the caller.
pub async fn load(access: &Access<ViewDashboard>, name: &Name) -> Result<Dashboard> {
    let stored = read(access, name).await?;
    if !share_tokens::may_open(access, &stored.id) {
        return Err(Error::NotFound(StoredDashboard::NOUN));
    }
    Ok(stored.dashboard)
}

/// The definition as the caller may see it.
pub async fn get(access: &Access<ViewDashboard>, name: &Name) -> Result<Dashboard> {
    let dashboard = load(access, name).await?;
    let visible = VisibleThings::load(&access.for_widgets()).await?;
    let shown = scoped::visible_part(dashboard, &visible);
    Ok(shown.unwrap_or_else(|| Dashboard::empty(name.clone())))
}

/// Lists the dashboards in order of name, as the caller may see them.
pub async fn list(access: &Access<View>, request: &PageRequest) -> Result<Page<Dashboard>> {
    // The console asks at each visit, which should not cost a domain without dashboards anything.
    // An editor's copy of the domain may be older than that editor's first dashboard.
    if !has_dashboards(access.stored_domain()) && !access.has_role(Role::Editor) {
        return Ok(Page {
            items: Vec::new(),
            next: None,
            unreadable: 0,
        });
    }
    let visible = VisibleThings::load(access).await?;
    let show = |dashboard| scoped::visible_part(dashboard, &visible);
    named_record::list_shown::<StoredDashboard>(&access.records(), request, show).await
}

fn has_dashboards(domain: &Stored<Domain>) -> bool {
    records_version(domain, DASHBOARDS_VERSION).is_some()
}

/// The dashboard's id, by a consistent read. Saving a dashboard keeps its id, and a new dashboard of
/// the same name gets another.
pub(crate) async fn current_id_of<N>(access: &Access<N>, name: &Name) -> Result<String> {
    Ok(read_current(&access.records(), name).await?.id)
}

/// Reads a dashboard through the cache. An editor may just have saved it through another instance
/// of the function, and so gets a consistent read.
async fn read<N>(access: &Access<N>, name: &Name) -> Result<StoredDashboard> {
    let records = access.records();
    if !access.has_role(Role::Editor)
        && let Some(version) = records_version(access.stored_domain(), DASHBOARDS_VERSION)
    {
        let sort_key = StoredDashboard::sort_key(name);
        let query = Query::single_item(records.key(&sort_key));
        let version = format!("{sort_key} {version}");
        let items = access.store().query_cached(query, &version).await?;
        if let Some(stored) = records.decode_all(&items)?.pop() {
            return Ok(stored);
        }
    }
    read_current(&records, name).await
}

async fn read_current(records: &DomainRecords, name: &Name) -> Result<StoredDashboard> {
    let record = records.get(StoredDashboard::sort_key(name)).await?;
    record.value.ok_or(Error::NotFound(StoredDashboard::NOUN))
}

async fn load_all(records: &DomainRecords) -> Result<Vec<StoredDashboard>> {
    records.list_all(StoredDashboard::PREFIX).await
}

/// Creates or replaces a dashboard. `check_etag` receives the ETag of the existing dashboard, if
/// there is one, and can refuse the change.
pub async fn put(
    access: &Access<Edit>,
    dashboard: &Dashboard,
    check_etag: impl Fn(Option<String>) -> Result<()>,
) -> Result<SavedDashboard> {
    dashboard.check(&access.domain().timezone)?;
    let inventory = Inventory::load(&access.to_view()).await?;
    let check_old = |old: Option<&Dashboard>| {
        check_etag(old.map(etag))?;
        // A backup may hold a variable whose label had already been removed from all things.
        if is_being_restored(access.stored_domain()) {
            return Ok(());
        }
        unmatched::check_variables(dashboard, old, &inventory)
    };
    let outcome =
        retry_on_conflict(|| try_replace(access, &dashboard.name, Some(dashboard), &check_old))
            .await?;
    Ok(SavedDashboard {
        outcome,
        warnings: unmatched::warnings(dashboard, &inventory),
    })
}

/// Deletes a dashboard and its share links. `check_etag` is as for [`put`].
pub async fn delete(
    access: &Access<Edit>,
    name: &Name,
    check_etag: impl Fn(Option<String>) -> Result<()>,
) -> Result<()> {
    let check_old = |old: Option<&Dashboard>| check_etag(old.map(etag));
    retry_on_conflict(|| try_replace(access, name, None, &check_old)).await?;
    share_tokens::delete_for(access, name).await
}

/// Stores `new` under `name`, or deletes the dashboard if `new` is `None`. `check_old` receives
/// the existing dashboard, and can refuse the change.
async fn try_replace(
    access: &Access<Edit>,
    name: &Name,
    new: Option<&Dashboard>,
    check_old: &impl Fn(Option<&Dashboard>) -> Result<()>,
) -> Result<Attempt<PutOutcome>> {
    let records = access.records();
    // Every change is conditional on the domain's item, so what is read after it stays valid.
    let domain = access.current_domain().await?;
    let sort_key = StoredDashboard::sort_key(name);
    let old = records
        .get::<StoredDashboard>(sort_key.clone())
        .await?
        .value;
    let old_dashboard = old.as_ref().map(|old| &old.dashboard);
    check_old(old_dashboard)?;
    if old.is_none() && new.is_none() {
        return Err(Error::NotFound(StoredDashboard::NOUN));
    }
    let outcome = PutOutcome::from_previous(old_dashboard);
    let log = access.audit_log();
    let Some(audit_entry) = log.change_entry(StoredDashboard::NOUN, name, old_dashboard, new)?
    else {
        // The request changes nothing.
        return Ok(Attempt::Done(outcome));
    };

    let mut writes = vec![audit_entry];
    if let Some(dashboard) = new {
        if old.is_none() {
            require_room(&records).await?;
        }
        let stored = StoredDashboard {
            id: old.map_or_else(random_id, |old| old.id),
            dashboard: dashboard.clone(),
        };
        writes.push(records.put(&sort_key, &stored, None)?);
        writes.push(update_version(&domain, true));
    } else {
        let has_others = load_all(&records).await?.len() > 1;
        writes.push(Write::delete(records.key(&sort_key)));
        writes.push(update_version(&domain, has_others));
    }
    Ok(Attempt::done_if(
        access.store().commit(writes).await?,
        outcome,
    ))
}

async fn require_room(records: &DomainRecords) -> Result<()> {
    if load_all(records).await?.len() < MAX_DASHBOARDS {
        return Ok(());
    }
    let detail = format!(
        "a domain has at most {MAX_DASHBOARDS} dashboards; with `variables` and scopes, one serves many customers"
    );
    Err(Error::invalid("name", detail))
}

fn update_version(domain: &Stored<Domain>, any_remain: bool) -> Write {
    named_record::update_version(domain, DASHBOARDS_VERSION, any_remain)
}

/// Makes every widget that names the thing `old` name the thing `new` instead.
pub async fn replace_thing(system: &System, domain: &Name, old: &Name, new: &Name) -> Result<()> {
    while retry_on_conflict(|| try_replace_thing_in_some(system, domain, old, new)).await? {}
    Ok(())
}

/// Changes as many of the dashboards that name `old` as fit a transaction. Returns whether there
/// were any.
async fn try_replace_thing_in_some(
    system: &System,
    domain: &Name,
    old: &Name,
    new: &Name,
) -> Result<Attempt<bool>> {
    /// Each dashboard takes two of a transaction's 100 writes, and up to 64 KiB of its 4 MB.
    const MAX_WRITES: usize = 60;
    let store = system.store();
    let domain = domains::find_live(store, domain).await?;
    let Some(domain) = domain.filter(has_dashboards) else {
        return Ok(Attempt::Done(false));
    };
    let records = Domain::records(store, &domain);
    let log = AuditLog::for_system(store, &domain);
    let mut writes = Vec::new();
    for mut stored in load_all(&records).await? {
        let before = stored.dashboard.clone();
        stored.dashboard.replace_thing(old, new);
        let after = Some(&stored.dashboard);
        let entry = log.change_entry(StoredDashboard::NOUN, &before.name, Some(&before), after)?;
        if let Some(entry) = entry.filter(|_| writes.len() < MAX_WRITES) {
            let sort_key = StoredDashboard::sort_key(&before.name);
            writes.extend([entry, records.put(&sort_key, &stored, None)?]);
        }
    }
    if writes.is_empty() {
        return Ok(Attempt::Done(false));
    }
    writes.push(update_version(&domain, true));
    Ok(Attempt::done_if(store.commit(writes).await?, true))
}
