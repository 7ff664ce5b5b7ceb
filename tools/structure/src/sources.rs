//! Reads a workspace's Rust files and manifests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The text of every Rust file and manifest, by its path from the workspace root.
#[derive(Default)]
pub struct Sources {
    pub files: BTreeMap<PathBuf, String>,
}

impl Sources {
    pub fn read(root: &Path) -> Result<Self> {
        ensure!(
            root.join("Cargo.toml").is_file(),
            "{} has no Cargo.toml",
            root.display()
        );
        let mut sources = Self::default();
        sources.read_folder(root, Path::new(""))?;
        Ok(sources)
    }

    fn read_folder(&mut self, root: &Path, folder: &Path) -> Result<()> {
        for entry in fs::read_dir(root.join(folder))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = folder.join(&name);
            if name.starts_with('.') || path == Path::new("target") {
                continue;
            }
            if entry.file_type()?.is_dir() {
                self.read_folder(root, &path)?;
            } else if name.ends_with(".rs") || name == "Cargo.toml" {
                let text = fs::read_to_string(entry.path())
                    .with_context(|| format!("reading {}", path.display()))?;
                self.files.insert(path, text);
            }
        }
        Ok(())
    }

    pub fn rust_files(&self) -> impl Iterator<Item = (&PathBuf, &String)> {
        self.files
            .iter()
            .filter(|(path, _)| !path.ends_with("Cargo.toml"))
    }

    pub fn manifests(&self) -> impl Iterator<Item = (&PathBuf, &String)> {
        self.files
            .iter()
            .filter(|(path, _)| path.ends_with("Cargo.toml"))
    }

    /// The root file of every library, program, integration test, example and benchmark.
    pub fn crate_roots(&self) -> Vec<&Path> {
        let packages: Vec<&Path> = self
            .manifests()
            .filter_map(|(path, _)| path.parent())
            .collect();
        let is_root = |file: &&Path| {
            packages
                .iter()
                .any(|package| file.strip_prefix(package).is_ok_and(is_crate_root))
        };
        self.rust_files()
            .map(|(path, _)| path.as_path())
            .filter(is_root)
            .collect()
    }
}

/// Whether Cargo takes the file at this path inside a package as the root of a crate.
fn is_crate_root(path: &Path) -> bool {
    let parts: Vec<&str> = path.iter().filter_map(|part| part.to_str()).collect();
    matches!(
        parts[..],
        ["src", "lib.rs" | "main.rs"]
            | ["src", "bin", _]
            | ["src", "bin", _, "main.rs"]
            | ["tests" | "examples" | "benches", _]
            | ["tests" | "examples" | "benches", _, "main.rs"]
    )
}
