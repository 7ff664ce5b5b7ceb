//! Puts a domain's logo into its saved settings.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde_json::value::{RawValue, to_raw_value};
use shared::models::Brand;

use crate::{
    client::{Client, status_of},
    say,
};

/// Replaces the logo's path with the image as a `data:` URL, which is how a new domain takes it.
/// The other settings stay as text, so that no number loses a digit.
pub fn embed(client: &Client, settings: String) -> Result<String> {
    let mut properties: BTreeMap<String, Box<RawValue>> = client.parse(&settings)?;
    let Some(saved) = properties.get_mut("brand") else {
        return Ok(settings);
    };
    let mut brand: Brand = client.parse(saved.get())?;
    let Some(path) = brand.logo.take() else {
        return Ok(settings);
    };
    match client.get_bytes(&path) {
        Ok(image) => brand.logo = Some(branding::data_url(&image).map_err(|cause| anyhow!(cause))?),
        Err(error) if status_of(&error) == Some(404) => {
            say!("The backup has no logo: the installation does not serve it.");
        }
        Err(error) => return Err(error),
    }
    *saved = to_raw_value(&brand)?;
    Ok(serde_json::to_string(&properties)?)
}
