//! The data folder and its lock. Two processes on one store would see stale table settings.

use std::{
    fs::{DirBuilder, File, TryLockError},
    path::{Path, PathBuf},
};

use crate::Error;

/// The lock goes with the process, however that ends.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, Error> {
        let failed = |error| Error::Folder(path.display().to_string(), error);
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path).map_err(failed)?;
        if path.to_str().is_none() {
            return Err(failed(std::io::Error::other("its name is not UTF-8")));
        }
        let lock = File::create(path.join("lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: std::path::absolute(path).map_err(failed)?, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(path.display().to_string())),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    pub fn database(&self) -> String {
        self.path.join("store.sqlite").display().to_string()
    }
}
