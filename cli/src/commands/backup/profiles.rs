//! Saves and restores a domain's profiles.

use anyhow::Result;
use store::Name;

use super::{
    contents::SavedRecord,
    file::{Line, name_in},
    refusals::{ItemKind, Refusals},
    writer::BackupWriter,
};
use crate::client::{Client, paths, status_of};

pub fn save(client: &Client, domain: &Name, writer: &mut BackupWriter) -> Result<()> {
    let profiles = match client.list(&paths::profiles(domain)) {
        Ok(profiles) => profiles,
        // An earlier release has no such route. If the domain was deleted, the next step fails.
        Err(error) if status_of(&error) == Some(404) => Vec::new(),
        Err(error) => return Err(error),
    };
    for profile in profiles {
        writer.write(&Line::Profile(profile))?;
    }
    Ok(())
}

/// Call this before the things are restored. The server checks each new profile against the
/// domain's things, and some of the saved profiles may fit a thing only together with the rest.
pub fn restore(
    client: &Client,
    domain: &Name,
    saved: &[SavedRecord],
    refusals: &mut Refusals,
) -> Result<()> {
    for profile in saved {
        let name = name_in(&profile.body, "name")?;
        if let Err(error) = client.call("PUT", &paths::profile(domain, &name), &profile.body) {
            refusals.add_failure(ItemKind::Profiles, profile.line_number, &name, error)?;
        }
    }
    Ok(())
}
