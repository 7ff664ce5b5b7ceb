//! `thingstead compact`: shrinks the embedded store in a data folder.

use std::path::PathBuf;

use anyhow::Result;

use crate::say;

#[derive(clap::Args)]
pub struct Args {
    /// The data folder, whose server must be stopped
    #[arg(long, value_name = "DIR", default_value = "thingstead-data")]
    data: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let compacted = embedded::compact(&args.data).map_err(|error| match error {
        embedded::Error::InUse(folder) => {
            anyhow::anyhow!("the data folder {folder} is in use; stop its server first")
        }
        error => error.into(),
    })?;
    let megabytes = |bytes: u64| bytes as f64 / 1e6;
    say!(
        "The store took {:.1} MB, and now takes {:.1} MB.",
        megabytes(compacted.bytes_before),
        megabytes(compacted.bytes_after)
    );
    Ok(())
}
