//! Writes a backup file, which gets its name only once it is complete.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
};

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};

use super::file::{Counts, Line};
use crate::temporary;

/// A backup that is being written. Dropping it before [`Self::finish`] leaves no file behind.
pub struct BackupWriter<'a> {
    path: &'a Path,
    out: BufWriter<GzEncoder<File>>,
    counts: Counts,
}

impl<'a> BackupWriter<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder_of(path)).with_context(|| unwritable(path))?;
        Ok(Self {
            path,
            out: BufWriter::new(GzEncoder::new(file, Compression::default())),
            counts: Counts::default(),
        })
    }

    pub fn write(&mut self, line: &Line) -> Result<()> {
        self.counts.add(line);
        serde_json::to_writer(&mut self.out, line)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(self.out))
            .with_context(|| unwritable(self.path))
    }

    /// Writes the last line and saves the file under its name. Returns what the backup holds.
    pub fn finish(mut self) -> Result<Counts> {
        self.write(&Line::End(self.counts))?;
        self.out
            .into_inner()
            .map_err(io::IntoInnerError::into_error)
            .and_then(GzEncoder::finish)
            .and_then(|file| temporary::persist(file, folder_of(self.path), self.path))
            .with_context(|| unwritable(self.path))?;
        Ok(self.counts)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

fn unwritable(path: &Path) -> String {
    format!("{} cannot be written", path.display())
}
