//! Temporary files that have no name, so that even a killed program leaves nothing behind.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
    sync::{Mutex, PoisonError},
};

use tempfile::{NamedTempFile, TempPath};

/// A file that several readers share, each with its own position. Readers must share the handle,
/// because a file without a name cannot be opened a second time.
pub struct SharedFile(Mutex<File>);

/// A reader of one byte range of a [`SharedFile`].
pub struct Section<'a> {
    file: &'a SharedFile,
    unread: Range<u64>,
}

impl SharedFile {
    pub fn new(file: File) -> Self {
        Self(Mutex::new(file))
    }

    pub fn section(&self, bytes: Range<u64>) -> Section<'_> {
        Section {
            file: self,
            unread: bytes,
        }
    }
}

impl Read for Section<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.unread.start))?;
        let length = (&*file)
            .take(self.unread.end - self.unread.start)
            .read(buffer)?;
        self.unread.start += length as u64;
        Ok(length)
    }
}

/// Saves a file from `tempfile::tempfile_in(folder)` as `path`, which must be in that folder. Only
/// the file's owner can read it.
///
/// Call this as a command's last step: afterwards the process ignores SIGINT, SIGTERM and SIGHUP.
pub fn persist(file: File, folder: &Path, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    // Only a rename replaces a file atomically, so the file first gets a temporary name. A signal
    // between the two steps would leave that name behind.
    #[cfg(unix)]
    ignore_signals()?;
    let named = link_to_temp_path(&file, folder).or_else(|_| copy_to_temp_path(file, folder))?;
    named.persist(path)?;
    // The new name survives a power cut only once the folder is synced.
    #[cfg(unix)]
    File::open(folder)?.sync_all()?;
    Ok(())
}

#[cfg(unix)]
fn ignore_signals() -> io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let _context = runtime.enter();
    // Tokio never removes a signal handler, so dropping the listeners leaves the signals ignored.
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    kinds
        .into_iter()
        .try_for_each(|kind| signal(kind).map(drop))
}

/// Gives the file a temporary name without copying it.
#[cfg(target_os = "linux")]
fn link_to_temp_path(file: &File, folder: &Path) -> io::Result<TempPath> {
    use std::{
        fs::Permissions,
        os::{fd::AsRawFd, unix::fs::PermissionsExt},
    };

    use rustix::fs::{AtFlags, CWD, linkat};

    file.set_permissions(Permissions::from_mode(0o600))?;
    let source = format!("/proc/self/fd/{}", file.as_raw_fd());
    let linked = tempfile::Builder::new().make_in(folder, |name| {
        Ok(linkat(
            CWD,
            source.as_str(),
            CWD,
            name,
            AtFlags::SYMLINK_FOLLOW,
        )?)
    })?;
    Ok(linked.into_temp_path())
}

#[cfg(not(target_os = "linux"))]
fn link_to_temp_path(_: &File, _: &Path) -> io::Result<TempPath> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The fallback for systems and file systems that cannot link an unnamed file.
fn copy_to_temp_path(mut file: File, folder: &Path) -> io::Result<TempPath> {
    let mut named = NamedTempFile::new_in(folder)?;
    file.rewind()?;
    io::copy(&mut file, named.as_file_mut())?;
    named.as_file().sync_all()?;
    Ok(named.into_temp_path())
}
