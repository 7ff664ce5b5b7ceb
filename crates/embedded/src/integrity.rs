//! Detects a store that has lost one of its files. SQLite would open such a store without an error:
//! as a new store, or without the writes in its write-ahead log (WAL).
//!
//! The store's header records whether a server has the store open. If the header says "open" at
//! start-up, the last server did not stop cleanly, and its latest writes are only in the WAL.

use std::{
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
};

use crate::{
    files::{LOCK_FILE, SHM_FILE, STORE_FILE, TOKEN_FILE, WAL_FILE},
    open_mark::{CLOSED, OPEN},
};

const HEADER_BYTES: u64 = 100;
const MAGIC: &[u8] = b"SQLite format 3\0";
/// The offset in the header of `PRAGMA user_version`, which holds [`OPEN`] or [`CLOSED`].
const STATE_OFFSET: usize = 60;
/// SQLite's page size. A store that consists of one page has no tables.
const PAGE_BYTES: u64 = 4_096;
/// A WAL up to this size holds no complete page, and so no write.
const MIN_WAL_BYTES: u64 = PAGE_BYTES;

/// The part of a store that is missing or unusable.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error(
        "{STORE_FILE} is {0}, although the folder has been used. Restore the file, or choose another folder with --data to start with an empty store"
    )]
    Store(&'static str),
    #[error(
        "{WAL_FILE} is missing or empty. The last server did not stop cleanly, so its latest writes are only in that \
         file. Restore the file, or start once with --accept-missing-wal to continue without those writes. If \
         sqlite3 has opened the store since then, nothing is lost, because sqlite3 moves the writes into {STORE_FILE}"
    )]
    Wal,
}

/// Checks that the folder has all the files of its store. This changes nothing in the folder.
pub fn find_damage(folder: &Path, accept_missing_wal: bool) -> io::Result<Option<Damage>> {
    let size = |name: &str| file_size(&folder.join(name));
    let wal_size = size(WAL_FILE)?;
    let has_wal = wal_size > Some(MIN_WAL_BYTES);
    let was_set_up = size(LOCK_FILE)? > Some(0) || size(TOKEN_FILE)?.is_some();
    let store_size = match size(STORE_FILE)? {
        None | Some(0) if !was_set_up && !has_wal => return Ok(None),
        None => return Ok(Some(Damage::Store("missing"))),
        Some(0) => return Ok(Some(Damage::Store("empty"))),
        Some(bytes) => bytes,
    };
    let needs_wal = match read_state(&folder.join(STORE_FILE))? {
        None => return Ok(Some(Damage::Store("not an SQLite database"))),
        Some(OPEN) => true,
        Some(CLOSED) => false,
        // A store from release 0.1.0 has no state. In a used folder, such a store needs its WAL if
        // the main file has no tables, or if the WAL's index is there without the WAL. A clean
        // close removes the index first.
        Some(_) if !was_set_up => false,
        Some(_) if store_size <= PAGE_BYTES => true,
        Some(_) => wal_size.is_none() && size(SHM_FILE)?.is_some(),
    };
    Ok((needs_wal && !has_wal && !accept_missing_wal).then_some(Damage::Wal))
}

/// Returns `None` if the file does not exist.
fn file_size(file: &Path) -> io::Result<Option<u64>> {
    match file.metadata() {
        Ok(metadata) => Ok(Some(metadata.len())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Reads the state from the store's header. Returns `None` if the file is not an SQLite database.
fn read_state(store: &Path) -> io::Result<Option<u32>> {
    let mut header = Vec::new();
    File::open(store)?
        .take(HEADER_BYTES)
        .read_to_end(&mut header)?;
    if !header.starts_with(MAGIC) {
        return Ok(None);
    }
    let state = header.get(STATE_OFFSET..).and_then(<[u8]>::first_chunk);
    Ok(state.copied().map(u32::from_be_bytes))
}
