//! Notices a store that has lost one of its files. SQLite would open it all the same: as a new store,
//! or without the writes in its write-ahead log (WAL).
//!
//! The store's header says whether a server has it open. If it says so at a start, that server was
//! killed, and its last writes are only in the WAL.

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
/// Where the header has `PRAGMA user_version`, which holds one of the states below.
const STATE_OFFSET: usize = 60;
/// A store of only its first page has no tables.
const PAGE_BYTES: u64 = 4_096;
/// A WAL that has no whole page holds no write.
const MIN_WAL_BYTES: u64 = PAGE_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error(
        "{STORE_FILE} is {0}, although the folder has been used. Put the file back, or choose another --data to start anew"
    )]
    Store(&'static str),
    #[error(
        "{WAL_FILE} is missing or empty. The last server did not stop cleanly, so its latest writes are only in that \
         file. Put it back, or add --accept-missing-wal once to go on without those writes. Nothing is lost if \
         sqlite3 has opened the store since, because it moves them into {STORE_FILE}"
    )]
    Wal,
}

/// It only reads.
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
        // Release 0.1.0 recorded no state. SQLite removes the WAL's index first when it closes a store.
        Some(_) if !was_set_up => false,
        Some(_) if store_size <= PAGE_BYTES => true,
        Some(_) => wal_size.is_none() && size(SHM_FILE)?.is_some(),
    };
    Ok((needs_wal && !has_wal && !accept_missing_wal).then_some(Damage::Wal))
}

fn file_size(file: &Path) -> io::Result<Option<u64>> {
    match file.metadata() {
        Ok(metadata) => Ok(Some(metadata.len())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn read_state(store: &Path) -> io::Result<Option<u32>> {
    let mut header = Vec::new();
    File::open(store)?.take(HEADER_BYTES).read_to_end(&mut header)?;
    if !header.starts_with(MAGIC) {
        return Ok(None);
    }
    let state = header.get(STATE_OFFSET..).and_then(<[u8]>::first_chunk);
    Ok(state.copied().map(u32::from_be_bytes))
}
