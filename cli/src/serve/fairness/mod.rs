//! Keeps one tenant's requests from delaying another's.
//!
//! A request first waits for one of its tenant's slots. That is before its token is checked and its time budget
//! starts, so waiting makes no request fail. Only small writes of readings then run on the threads that serve the
//! connections. All else runs on the background threads, of which a tenant's requests use one at a time.

mod background;
mod class;
mod identify;
mod rate_limited_slot;
mod tenant_slots;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    middleware::{Next, from_fn_with_state},
    response::Response,
};
use embedded::Account;
use shared::access::{System, Tenant};
use store::Error;
use tokio::{
    runtime::Handle,
    time::{Instant, timeout_at},
};
use web::{MAX_BODY_BYTES, Problem};

use self::{class::RequestClass, rate_limited_slot::RateLimitedSlot, tenant_slots::TenantSlots};
use super::{Backlog, http::Connection};

pub use self::background::Background;

/// How long after its arrival a write may be held back for the worker. Devices give up after about 5 seconds.
const MAX_WRITE_DELAY: Duration = Duration::from_secs(3);
/// How long a batch may be held back for the worker, once it has its slot.
const MAX_BATCH_DELAY: Duration = Duration::from_secs(10);

struct Scheduler {
    system: System,
    background: Handle,
    backlog: Arc<Backlog>,
    /// A share lives while its tenant has requests.
    shares: Mutex<HashMap<Tenant, Weak<TenantSlots>>>,
}

/// `background` is the runtime for costly requests, whose threads they may block.
pub fn share_between_tenants(
    router: Router,
    system: System,
    background: Handle,
    backlog: Arc<Backlog>,
) -> Router {
    let scheduler = Scheduler {
        system,
        background,
        backlog,
        shares: Mutex::default(),
    };
    router.layer(from_fn_with_state(Arc::new(scheduler), schedule))
}

async fn schedule(
    State(scheduler): State<Arc<Scheduler>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    // It costs next to nothing, and a supervisor would restart a server that is only busy.
    if request.uri().path() == "/health" {
        return Ok(next.run(request).await);
    }
    let (parts, body) = request.into_parts();
    // The server has received the whole body by now, so a client that stalls holds no slot.
    let body = to_bytes(body, MAX_BODY_BYTES)
        .await
        .map_err(|_| Problem::body_too_large())?;
    let arrival = Instant::now();
    let class = RequestClass::of(&parts, &body);
    let is_brief = class.is_brief(&body);
    let tenant = scheduler.tenant_of(&parts, &body).await;
    let share = scheduler.share_of(&tenant);
    let turn = async {
        let slot = share.slot(class).await;
        scheduler.wait_for_worker(&tenant, class, arrival).await;
        slot
    };
    let slot = match parts.extensions.get::<Arc<Connection>>() {
        Some(connection) => connection.queue((&tenant).into(), turn).await,
        None => turn.await,
    };

    let foreground_place = is_brief.then(|| share.try_foreground()).flatten();
    let name = tenant.to_string();
    let account = if foreground_place.is_some() {
        Account::foreground(&name)
    } else {
        Account::background(&name)
    };
    let slot = RateLimitedSlot {
        slot,
        class,
        share: share.clone(),
        account: account.clone(),
        runtime: scheduler.background.clone(),
    };
    let response = next.run(Request::from_parts(parts, Body::from(body)));
    if foreground_place.is_some() {
        return Ok(account.scope(response).await);
    }
    let work = account.scope(async move {
        let _slot = slot;
        buffered(response.await).await
    });
    let stopped = || Error::Unavailable("the server is stopping; try again".into());
    share
        .run_in_background(&scheduler.background, work)
        .await
        .ok_or_else(stopped)?
}

/// A body is compressed as it is read, which must not be left to the connection's thread.
async fn buffered(response: Response) -> Result<Response, Problem> {
    let (parts, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX)
        .await
        .map_err(|error| Error::Storage(error.to_string()))?;
    Ok(Response::from_parts(parts, Body::from(bytes)))
}

impl Scheduler {
    fn share_of(&self, tenant: &Tenant) -> Arc<TenantSlots> {
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(share) = shares.get(tenant).and_then(Weak::upgrade) {
            return share;
        }
        if shares.len() == shares.capacity() {
            shares.retain(|_, share| share.strong_count() > 0);
        }
        let share = Arc::new(TenantSlots::new());
        shares.insert(tenant.clone(), Arc::downgrade(&share));
        share
    }

    /// Back-pressure: a domain's writes wait while the worker is behind with that domain's earlier ones.
    async fn wait_for_worker(&self, tenant: &Tenant, class: RequestClass, arrival: Instant) {
        let Tenant::Domain(domain) = tenant else {
            return;
        };
        let deadline = match class {
            RequestClass::Write => arrival + MAX_WRITE_DELAY,
            RequestClass::Batch => Instant::now() + MAX_BATCH_DELAY,
            RequestClass::Read | RequestClass::Other | RequestClass::LongPoll => return,
        };
        timeout_at(deadline, self.backlog.caught_up(domain))
            .await
            .ok();
    }
}
