//! How many rows of an import are stored, kept where the next run finds it.

use std::{env, fs, path::PathBuf};

/// Named after the file's content, its settings and where it goes. The file's own folder may be read-only.
pub struct ResumeFile(PathBuf);

impl ResumeFile {
    pub fn new(fingerprint: &str) -> Self {
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from);
        let state =
            state.or_else(|| Some(PathBuf::from(env::var_os("HOME")?).join(".local/state")));
        Self(
            state
                .unwrap_or_else(env::temp_dir)
                .join("thingstead")
                .join(format!("import-{fingerprint}")),
        )
    }

    pub fn rows(&self) -> Option<usize> {
        fs::read_to_string(&self.0).ok()?.parse().ok()
    }

    /// If this fails, resuming starts earlier, which is harmless.
    pub fn save(&self, rows: usize) {
        self.0.parent().map(fs::create_dir_all);
        fs::write(&self.0, rows.to_string()).ok();
    }

    pub fn remove(&self) {
        fs::remove_file(&self.0).ok();
    }
}
