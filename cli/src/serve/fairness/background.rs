//! The threads for costly requests and for the worker. On Linux they have a lower priority than the
//! threads that serve the connections.

use std::{num::NonZero, thread::available_parallelism};

use anyhow::Result;
use embedded::Embedded;
use tokio::runtime::{Builder, Handle, Runtime};

/// Threads beyond the number of cores. With these, the operating system can preempt a long
/// computation to run another tenant's work.
const SPARE_THREADS: usize = 4;
/// Each thread has a connection to the store, which takes two open files.
const MAX_THREADS: usize = 16;

/// The Tokio runtime that owns the background threads.
pub struct Background {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Background {
    pub fn start(embedded: &Embedded) -> Result<Self> {
        let threads =
            (available_parallelism().map_or(1, NonZero::get) + SPARE_THREADS).min(MAX_THREADS);
        embedded.open_readers(threads)?;
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("background")
            .on_thread_start(priority_lowerer())
            .enable_all()
            .build()?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }
}

impl Drop for Background {
    /// Waits for the threads, so that their connections to the store close before the program ends.
    fn drop(&mut self) {
        tokio::task::block_in_place(|| drop(self.runtime.take()));
    }
}

#[cfg(target_os = "linux")]
fn priority_lowerer() -> impl Fn() + Send + Sync {
    use rustix::process::{getpriority_process, setpriority_process};

    /// With this niceness, a thread gets about a tenth of a core that a normal thread also wants.
    const NICENESS: i32 = 10;
    let niceness = getpriority_process(None).unwrap_or(0) + NICENESS;
    // On Linux this affects only the calling thread. If the call is not permitted, the thread keeps
    // its priority.
    move || setpriority_process(None, niceness).unwrap_or(())
}

#[cfg(not(target_os = "linux"))]
fn priority_lowerer() -> impl Fn() + Send + Sync {
    || ()
}
