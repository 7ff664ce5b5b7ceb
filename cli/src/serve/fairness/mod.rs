//! Keeps one tenant's requests from delaying another tenant's.
//!
//! A request first waits for one of its tenant's slots. The handler's token check and time budget
//! start only afterwards, so waiting makes no request fail. Small writes of readings then run in
//! the foreground, on the threads that serve the connections. All other requests run on the
//! background threads, and one tenant's requests use only one of these threads at a time.

mod background;
mod class;
mod identify;
mod rate_limited_slot;
mod tenant_slots;

use std::{sync::Arc, time::Duration};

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

use self::{class::RequestClass, rate_limited_slot::RateLimitedSlot, tenant_slots::SlotsByTenant};
use super::{Backlog, http::Connection};

pub use self::background::Background;

/// How long after its arrival a write may wait for the worker to catch up. Devices time out after
/// about 5 seconds.
const MAX_WRITE_DELAY: Duration = Duration::from_secs(3);
/// How long a batch may wait for the worker to catch up, once the batch has its slot.
const MAX_BATCH_DELAY: Duration = Duration::from_secs(10);

/// The state of the middleware.
struct Scheduler {
    system: System,
    background: Handle,
    backlog: Arc<Backlog>,
    slots: SlotsByTenant,
}

/// Adds the middleware that schedules requests by tenant. Costly requests run on the `background`
/// runtime, and may block its threads.
pub fn schedule_by_tenant(
    router: Router,
    system: System,
    background: Handle,
    backlog: Arc<Backlog>,
) -> Router {
    let scheduler = Scheduler {
        system,
        background,
        backlog,
        slots: SlotsByTenant::default(),
    };
    router.layer(from_fn_with_state(Arc::new(scheduler), schedule))
}

async fn schedule(
    State(scheduler): State<Arc<Scheduler>>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    // A health check is cheap, and must not wait: a supervisor would restart a server that is only
    // busy.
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
    let tenant = identify::tenant_of(
        &scheduler.system,
        &scheduler.slots,
        &scheduler.background,
        &parts,
        &body,
    )
    .await;
    let tenant_slots = scheduler.slots.get(&tenant);
    let wait_for_slot = async {
        let slot = tenant_slots.slot(class).await;
        scheduler.wait_for_worker(&tenant, class, arrival).await;
        slot
    };
    let slot = match parts.extensions.get::<Arc<Connection>>() {
        Some(connection) => connection.queue((&tenant).into(), wait_for_slot).await,
        None => wait_for_slot.await,
    };

    let foreground_permit = is_brief.then(|| tenant_slots.try_foreground()).flatten();
    let name = tenant.to_string();
    let account = if foreground_permit.is_some() {
        Account::foreground(&name)
    } else {
        Account::background(&name)
    };
    let slot = RateLimitedSlot {
        slot,
        class,
        tenant_slots: tenant_slots.clone(),
        account: account.clone(),
        runtime: scheduler.background.clone(),
    };
    let response = next.run(Request::from_parts(parts, Body::from(body)));
    if foreground_permit.is_some() {
        return Ok(account.scope(response).await);
    }
    let work = account.scope(async move {
        let _slot = slot;
        buffer_response(response.await).await
    });
    let stopped = || Error::Unavailable("the server is stopping; try again".into());
    tenant_slots
        .run_in_background(&scheduler.background, work)
        .await
        .ok_or_else(stopped)?
}

/// Reads the whole reply into memory. A reply is compressed as it is read, and that work must not
/// be left to the connection's thread.
async fn buffer_response(response: Response) -> Result<Response, Problem> {
    let (parts, body) = response.into_parts();
    let bytes = to_bytes(body, usize::MAX)
        .await
        .map_err(|error| Error::Storage(error.to_string()))?;
    Ok(Response::from_parts(parts, Body::from(bytes)))
}

impl Scheduler {
    /// Applies back-pressure: a domain's writes wait while the worker is behind with that domain's
    /// earlier writes.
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
