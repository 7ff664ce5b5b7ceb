//! The files in a data folder.

use std::fs::OpenOptions;

/// The file that holds the operator's token.
pub const TOKEN_FILE: &str = "admin-token";
/// The file that holds the operator's sign-in link for the console.
pub const LINK_FILE: &str = "sign-in-link";
/// The file that holds the latest time that a server has seen.
pub const CLOCK_FILE: &str = "clock-mark";
/// The file that marks a folder as created by `serve --demo`.
pub const DEMO_FILE: &str = "demo";
pub(crate) const STORE_FILE: &str = "store.sqlite";
pub(crate) const WAL_FILE: &str = "store.sqlite-wal";
pub(crate) const SHM_FILE: &str = "store.sqlite-shm";
/// The file that a running server locks. It is empty until the folder has a store.
pub(crate) const LOCK_FILE: &str = "lock";
pub(crate) const IGNORE_FILE: &str = ".gitignore";

/// Only these files are made private and ignored by git, because the folder may also hold the
/// user's own files.
pub(crate) const OWN_FILES: [&str; 8] = [
    STORE_FILE, WAL_FILE, SHM_FILE, LOCK_FILE, TOKEN_FILE, LINK_FILE, CLOCK_FILE, DEMO_FILE,
];

/// Options that open a file for writing, and create it readable only by its owner.
pub fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true);
    options
}
