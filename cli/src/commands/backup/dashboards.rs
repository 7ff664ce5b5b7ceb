//! Saves and restores a domain's dashboards. Share links are secrets, and so are in no backup.

use anyhow::{Result, ensure};
use store::Name;

use super::{
    contents::SavedRecord,
    file::{Line, name_in},
    refusals::{ItemKind, Refusals},
    writer::BackupWriter,
};
use crate::{
    client::{Client, paths, status_of},
    say,
};

pub fn save(client: &Client, domain: &Name, writer: &mut BackupWriter) -> Result<()> {
    let dashboards = match client.list(&paths::dashboards(domain)) {
        Ok(dashboards) => dashboards,
        // If the domain was deleted, the next step fails.
        Err(error) if status_of(&error) == Some(404) => {
            say!("Dashboards are not in it: this installation has no portal function.");
            Vec::new()
        }
        Err(error) => return Err(error),
    };
    for dashboard in dashboards {
        writer.write(&Line::Dashboard(dashboard))?;
    }
    Ok(())
}

pub fn restore(
    client: &Client,
    domain: &Name,
    saved: &[SavedRecord],
    refusals: &mut Refusals,
) -> Result<()> {
    for dashboard in saved {
        let name = name_in(&dashboard.body, "name")?;
        if let Err(error) = client.call("PUT", &paths::dashboard(domain, &name), &dashboard.body) {
            ensure!(
                status_of(&error) != Some(404),
                "the backup has dashboards; deploy with Portal=true"
            );
            refusals.add_failure(ItemKind::Dashboards, dashboard.line_number, &name, error)?;
        }
    }
    Ok(())
}
