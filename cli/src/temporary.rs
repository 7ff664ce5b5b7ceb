//! Temporary files that have no name, so that nothing stays behind however the program ends.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::Path,
    sync::{Mutex, PoisonError},
};

use tempfile::{NamedTempFile, TempPath};

/// A file with several readers, each at its own position. One without a name cannot be opened a second time.
pub struct SharedFile(Mutex<File>);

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

/// Gives a file from `tempfile::tempfile_in(folder)` the name `path` in that folder, for its owner alone.
///
/// It is a command's last step: from here on, signals that ask the program to end are ignored.
pub fn persist(file: File, folder: &Path, path: &Path) -> io::Result<()> {
    file.sync_all()?;
    // Only a rename replaces a file at once, and it needs a temporary name, which a signal would leave behind.
    #[cfg(unix)]
    ignore_signals()?;
    link(&file, folder)
        .or_else(|_| copy(file, folder))?
        .persist(path)?;
    // The file's name is on disk only once its folder is.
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
    // Tokio's handlers stay in place for the life of the process.
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    kinds
        .into_iter()
        .try_for_each(|kind| signal(kind).map(drop))
}

#[cfg(target_os = "linux")]
fn link(file: &File, folder: &Path) -> io::Result<TempPath> {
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
fn link(_: &File, _: &Path) -> io::Result<TempPath> {
    Err(io::ErrorKind::Unsupported.into())
}

/// For systems and file systems that cannot give a file a name afterwards.
fn copy(mut file: File, folder: &Path) -> io::Result<TempPath> {
    let mut named = NamedTempFile::new_in(folder)?;
    file.rewind()?;
    io::copy(&mut file, named.as_file_mut())?;
    named.as_file().sync_all()?;
    Ok(named.into_temp_path())
}
