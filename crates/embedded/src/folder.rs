//! Locks the data folder, and keeps its files private and out of git.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use crate::{
    Error,
    files::{IGNORE_FILE, LOCK_FILE, OWN_FILES, STORE_FILE, private_file_options},
    integrity,
};

/// A locked data folder. Two processes on one store would see stale table settings. The operating
/// system releases the lock when the process ends, even after a kill.
pub struct Folder {
    path: PathBuf,
    lock: File,
}

impl Folder {
    /// Creates the folder if needed, and locks it. If a part of the store is missing, this fails
    /// without changing anything.
    pub fn lock(path: &Path, accept_missing_wal: bool) -> Result<Self, Error> {
        let to_error = |error| Error::Folder(path.display().to_string(), error);
        if path.to_str().is_none() {
            return Err(to_error(io::Error::other("its name is not UTF-8")));
        }
        if let Some(damage) = integrity::find_damage(path, accept_missing_wal).map_err(to_error)? {
            return Err(Error::Incomplete(path.display().to_string(), damage));
        }
        create_private_folder(path).map_err(to_error)?;
        let lock = private_file_options()
            .open(path.join(LOCK_FILE))
            .map_err(to_error)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(Error::InUse(path.display().to_string())),
            Err(TryLockError::Error(error)) => return Err(to_error(error)),
        }
        let folder = Self {
            path: std::path::absolute(path).map_err(to_error)?,
            lock,
        };
        folder.ignore_in_git().map_err(to_error)?;
        folder.make_private().map_err(to_error)?;
        Ok(folder)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// The path of the SQLite file.
    pub fn database(&self) -> String {
        self.file(STORE_FILE).display().to_string()
    }

    /// Syncs the folder's directory entries to the disk, and records that the folder has a store.
    pub fn mark_used(&self) -> io::Result<()> {
        #[cfg(unix)]
        for folder in self.path.ancestors().take(2) {
            match File::open(folder) {
                // If another user created the folder, its parent may be unreadable.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                opened => opened?.sync_all()?,
            }
        }
        (&self.lock).write_all(b"This folder has a Thingstead store.\n")
    }

    /// Adds the lines that the folder's `.gitignore` lacks.
    fn ignore_in_git(&self) -> io::Result<()> {
        let file = self.file(IGNORE_FILE);
        let present = if file.exists() {
            fs::read(&file)?
        } else {
            Vec::new()
        };
        let present = String::from_utf8_lossy(&present);
        let names = OWN_FILES
            .into_iter()
            .chain(present.is_empty().then_some(IGNORE_FILE));
        let lines = names.map(|name| format!("/{name}"));
        let missing: Vec<_> = lines
            .filter(|line| !present.lines().any(|listed| listed == line))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let addition = format!(
            "\n# Thingstead's data and secrets\n{}\n",
            missing.join("\n")
        );
        private_file_options()
            .append(true)
            .open(file)?
            .write_all(addition.as_bytes())
    }

    fn make_private(&self) -> io::Result<()> {
        // Create the store's file now, because SQLite copies its permissions to the WAL and the
        // WAL's index.
        private_file_options().open(self.file(STORE_FILE))?;
        #[cfg(unix)]
        for file in OWN_FILES
            .map(|name| self.file(name))
            .into_iter()
            .filter(|file| file.is_file())
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = file.metadata()?.permissions().mode();
            if mode & 0o077 != 0 {
                fs::set_permissions(file, fs::Permissions::from_mode(mode & 0o700))?;
            }
        }
        Ok(())
    }
}

fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

impl Drop for Folder {
    /// Unlocks explicitly. Closing the file would not release the lock while a child process that
    /// is just starting still has a copy of the descriptor.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}
