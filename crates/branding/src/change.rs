//! Checks a requested brand, and works out what to store for it.

use shared::models::Brand;
use store::{Error, Result, Write};

use crate::{Image, logos::LogoSlot};

const MAX_NAME_CHARS: usize = 64;

/// A checked brand, with the writes that must be committed together with it.
pub(crate) struct BrandChange {
    /// `None` if no property is set. Its `logo` is a path.
    pub brand: Option<Brand>,
    /// These store a new logo, and delete the one that is no longer used.
    pub writes: Vec<Write>,
}

impl BrandChange {
    /// `prefix` is what comes before a property's name in an error.
    pub fn new(
        old: Option<&Brand>,
        requested: Option<Brand>,
        slot: &LogoSlot,
        prefix: &str,
    ) -> Result<Self> {
        let mut brand = requested.unwrap_or_default();
        let invalid =
            |property: &str, detail: String| Error::invalid(&format!("{prefix}{property}"), detail);
        if let Some(name) = &brand.name {
            check_name(name).map_err(|detail| invalid("name", detail))?;
        }
        if let Some(color) = &mut brand.color {
            *color = full_color(color).map_err(|detail| invalid("color", detail))?;
        }

        let mut writes = Vec::new();
        let old_logo = old.and_then(|old| old.logo.as_deref());
        if brand.logo.as_deref() != old_logo {
            writes.extend(old_logo.and_then(|path| slot.delete_previous(path)));
            if let Some(logo) = &mut brand.logo {
                writes.push(slot.put(Image::from_data_url(logo, &format!("{prefix}logo"))?)?);
                *logo = slot.path();
            }
        }
        Ok(Self {
            brand: (brand != Brand::default()).then_some(brand),
            writes,
        })
    }
}

/// The name goes into a header of each mail, so it must be one line.
fn check_name(name: &str) -> Result<(), String> {
    let breaks_line = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    if name.trim().is_empty() || name.chars().count() > MAX_NAME_CHARS || name.contains(breaks_line)
    {
        return Err(format!(
            "this is one line of 1 to {MAX_NAME_CHARS} characters, or null for the default"
        ));
    }
    Ok(())
}

/// The colour as `#rrggbb`.
fn full_color(color: &str) -> Result<String, String> {
    let digits = color
        .strip_prefix('#')
        .filter(|digits| digits.chars().all(|digit| digit.is_ascii_hexdigit()));
    match digits {
        Some(digits) if digits.len() == 6 => Ok(color.to_owned()),
        Some(digits) if digits.len() == 3 => {
            let doubled = String::from_iter(digits.chars().flat_map(|digit| [digit, digit]));
            Ok(format!("#{doubled}"))
        }
        _ => Err("this is `#` and six hexadecimal digits, such as `#0f766e`".to_owned()),
    }
}
