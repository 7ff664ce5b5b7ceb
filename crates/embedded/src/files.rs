//! The files of a data folder.

use std::fs::OpenOptions;

/// The operator's token.
pub const TOKEN_FILE: &str = "admin-token";
/// The operator's link into the console.
pub const LINK_FILE: &str = "sign-in-link";
/// The latest time that a server has seen.
pub const CLOCK_FILE: &str = "clock-mark";
/// Marks a folder of `serve --demo`.
pub const DEMO_FILE: &str = "demo";
pub(crate) const STORE_FILE: &str = "store.sqlite";
pub(crate) const WAL_FILE: &str = "store.sqlite-wal";
pub(crate) const SHM_FILE: &str = "store.sqlite-shm";
/// It is empty until the folder has a store.
pub(crate) const LOCK_FILE: &str = "lock";
pub(crate) const IGNORE_FILE: &str = ".gitignore";

/// Only these are made private and ignored, since the folder may also hold its owner's files.
pub(crate) const OWN_FILES: [&str; 8] =
    [STORE_FILE, WAL_FILE, SHM_FILE, LOCK_FILE, TOKEN_FILE, LINK_FILE, CLOCK_FILE, DEMO_FILE];

/// Options by which a new file is readable by its owner alone.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}
