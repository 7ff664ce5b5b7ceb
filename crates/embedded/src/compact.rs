//! Returns the store's free space to the file system. Otherwise SQLite keeps that space for later
//! writes.

use std::{io, path::Path};

use rusqlite::Connection;

use crate::{
    Error,
    files::{STORE_FILE, WAL_FILE},
    folder::Folder,
    open_mark::OpenMark,
};

/// The combined size of the store and its write-ahead log, before and after compaction.
#[derive(Debug, Clone, Copy)]
pub struct Compacted {
    pub bytes_before: u64,
    pub bytes_after: u64,
}

/// Rewrites the store in a folder that no server is using. The rewrite is one transaction, so an
/// interruption loses nothing.
pub fn compact(path: &Path) -> Result<Compacted, Error> {
    if !path.join(STORE_FILE).is_file() {
        return Err(Error::Folder(
            path.display().to_string(),
            io::Error::other(format!("it has no {STORE_FILE}")),
        ));
    }
    let folder = Folder::lock(path, false)?;
    let size_of = |name| folder.file(name).metadata().map_or(0, |file| file.len());
    let size = || size_of(STORE_FILE) + size_of(WAL_FILE);
    let bytes_before = size();
    let open_mark = OpenMark::set(&folder.database())?;
    Connection::open(folder.database())?.execute_batch("VACUUM")?;
    // The file shrinks when the last connection closes.
    drop(open_mark);
    Ok(Compacted {
        bytes_before,
        bytes_after: size(),
    })
}
