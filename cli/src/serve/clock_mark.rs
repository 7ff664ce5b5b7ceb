//! Saves the latest time that the clock has shown in the data folder, so that the next start can
//! tell whether the clock has stepped back. The recovery from such a step reads every thing, which
//! is too slow to do at every start.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicI64, Ordering::SeqCst},
    },
};

use embedded::{CLOCK_FILE, private_file_options};
use jiff::Timestamp;
use store::Clock;

/// How far the saved time may lag behind the clock. A smaller backward step can go unnoticed. Such
/// a step delays jobs by no more than this, and is within the margins of day blocks and
/// checkpoints.
const MAX_LAG_SECONDS: i64 = 10;

/// The latest time that the clock has shown, kept in a file.
pub struct ClockHighWaterMark {
    path: PathBuf,
    file: Mutex<File>,
    /// The Unix time in the file, or `i64::MAX` if the file has none, which forces a recovery.
    second: AtomicI64,
}

impl ClockHighWaterMark {
    pub fn open(folder: &Path) -> io::Result<Arc<Self>> {
        let path = folder.join(CLOCK_FILE);
        let file = private_file_options().open(&path)?;
        let second = fs::read_to_string(&path)
            .ok()
            .and_then(|text| text.trim().parse().ok());
        Ok(Arc::new(Self {
            path,
            file: Mutex::new(file),
            second: AtomicI64::new(second.unwrap_or(i64::MAX)),
        }))
    }

    /// The system clock, wrapped so that it saves the mark to disk before it returns a time that is
    /// [`MAX_LAG_SECONDS`] or more past the mark.
    pub fn clock(self: &Arc<Self>) -> Clock {
        let mark = self.clone();
        Clock::new(move || {
            let now = Timestamp::now();
            if mark.lags_behind(now) {
                let mut file = mark.file.lock().unwrap_or_else(PoisonError::into_inner);
                // Another thread may have moved the mark while this thread waited for the lock.
                if mark.lags_behind(now) {
                    mark.write(&mut file, now);
                }
            }
            now
        })
    }

    pub fn is_ahead_of(&self, now: Timestamp) -> bool {
        self.second.load(SeqCst) > now.as_second()
    }

    /// Moves the mark back. Call this only after a recovery that began at `time`.
    pub fn reset(&self, time: Timestamp) {
        self.write(
            &mut self.file.lock().unwrap_or_else(PoisonError::into_inner),
            time,
        );
    }

    fn lags_behind(&self, now: Timestamp) -> bool {
        now.as_second() - MAX_LAG_SECONDS >= self.second.load(SeqCst)
    }

    /// The text has a fixed length and is overwritten in place, which works on a full disk too.
    fn write(&self, file: &mut File, time: Timestamp) {
        let text = format!("{:20}\n", time.as_second());
        let written = file
            .rewind()
            .and_then(|()| file.write_all(text.as_bytes()))
            .and_then(|()| file.sync_data());
        if let Err(error) = written {
            tracing::warn!(%error, "{} cannot be written, so the next start takes longer", self.path.display());
            fs::remove_file(&self.path).ok();
        }
        self.second.store(time.as_second(), SeqCst);
    }
}
