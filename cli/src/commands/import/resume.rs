//! Records how many rows of an import are stored, so that `--resume` can skip them.

use std::{env, fs, path::PathBuf};

use etcetera::{BaseStrategy, base_strategy::Xdg};

/// The file that holds the count. It is in the user's state folder, because the folder of the
/// imported file may be read-only.
pub struct ResumeFile {
    path: PathBuf,
}

impl ResumeFile {
    /// `fingerprint` identifies the imported file's content, the settings and the destination.
    pub fn new(fingerprint: &str) -> Self {
        let state_folder = Xdg::new().ok().and_then(|xdg| xdg.state_dir());
        let path = state_folder
            .unwrap_or_else(env::temp_dir)
            .join("thingstead")
            .join(format!("import-{fingerprint}"));
        Self { path }
    }

    pub fn stored_rows(&self) -> Option<usize> {
        fs::read_to_string(&self.path).ok()?.parse().ok()
    }

    /// Errors are ignored: a resumed import then only sends some rows again, which is harmless.
    pub fn save(&self, stored_rows: usize) {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder).ok();
        }
        fs::write(&self.path, stored_rows.to_string()).ok();
    }

    pub fn remove(&self) {
        fs::remove_file(&self.path).ok();
    }
}
