//! Small checks that several parts of a definition share, and the places that errors name.

use store::{Error, Result, entity::check_length};

use crate::DashboardRange;

pub const MAX_TITLE_CHARS: usize = 256;
const MAX_UNIT_CHARS: usize = 64;
const MAX_DECIMALS: u8 = 15;

/// Puts `place` before the property that an error names.
pub fn within(place: &str, result: Result<()>) -> Result<()> {
    let Err(Error::Invalid(mut errors)) = result else {
        return result;
    };
    for error in &mut errors {
        error.field = Some(match &error.field {
            Some(property) => format!("{place}.{property}"),
            None => place.to_owned(),
        });
    }
    Err(Error::Invalid(errors))
}

pub fn check_text(property: &str, text: Option<&str>, max_chars: usize) -> Result<()> {
    check_length(property, text, max_chars).map_err(|error| Error::Invalid(vec![error]))
}

pub fn check_count(property: &str, count: usize, max: usize) -> Result<()> {
    if count <= max {
        return Ok(());
    }
    let detail = format!("this has at most {max} entries, not {count}");
    Err(Error::invalid(property, detail))
}

pub fn check_range(range: Option<&str>) -> Result<()> {
    match range.map(str::parse::<DashboardRange>) {
        Some(Err(why)) => Err(Error::invalid("range", why)),
        _ => Ok(()),
    }
}

/// Checks how the numbers of a widget or a column are written.
pub fn check_number_format(unit: Option<&str>, decimals: Option<u8>) -> Result<()> {
    if decimals > Some(MAX_DECIMALS) {
        let detail = format!("this is from 0 to {MAX_DECIMALS}");
        return Err(Error::invalid("decimals", detail));
    }
    check_text("unit", unit, MAX_UNIT_CHARS)
}
