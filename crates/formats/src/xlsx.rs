//! A sheet of an xlsx workbook as CSV, a cell at a time, with each row on the line of its number.

use std::io::{Read, Seek, Write};

use calamine::{DataRef, Reader, SheetVisible, Xlsx};
use series::{Flaw, quote};

use crate::BodyError;

fn broken(error: impl std::fmt::Display) -> BodyError {
    BodyError::Malformed(Flaw::new(format!("this is not an xlsx workbook that can be read: {error}")))
}

/// Returns the name of the sheet, which without `sheet` is the only visible one that has rows.
pub fn to_csv(input: impl Read + Seek, sheet: Option<&str>, out: &mut impl Write) -> Result<String, BodyError> {
    let mut book = Xlsx::new(input).map_err(broken)?;
    let mut names = Vec::new();
    for found in book.sheets_metadata().to_vec() {
        let is_meant = sheet.map_or(found.visible == SheetVisible::Visible, |sheet| sheet == found.name);
        if is_meant
            && let Ok(mut cells) = book.worksheet_cells_reader(&found.name)
            && cells.next_cell().map_err(broken)?.is_some()
        {
            names.push(found.name);
        }
    }
    let [name] = &names[..] else {
        let all: Vec<_> = book.sheet_names().iter().map(|name| quote(name)).collect();
        return Err(BodyError::unclear(format!(
            "name one sheet that has rows as `sheet`; there are {}",
            all.join(", ")
        )));
    };
    let (mut cells, mut row, mut column) = (book.worksheet_cells_reader(name).map_err(broken)?, 0, 0);
    while let Some(cell) = cells.next_cell().map_err(broken)? {
        let (to_row, to_column) = cell.get_position();
        if (to_row, to_column) < (row, column) {
            return Err(broken("its cells are out of order"));
        }
        for _ in row..to_row {
            (column, _) = (0, out.write_all(b"\n")?);
        }
        for _ in column..to_column {
            out.write_all(b",")?;
        }
        (row, column) = (to_row, to_column);
        out.write_all(text(cell.get_value()).as_bytes())?;
    }
    Ok(name.clone())
}

fn text(value: &DataRef) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        // The zero leaves no doubt that the point is a decimal one.
        DataRef::Float(number) => match number.to_string() {
            text if text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3) => text + "0",
            text => text,
        },
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::SharedString(text) => quoted(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => quoted(text),
        DataRef::DateTime(stamp) if stamp.is_duration() && stamp.as_f64() > 1.0 => stamp.as_f64().to_string(),
        DataRef::DateTime(stamp) if stamp.as_f64() == 1.0 => "24:00:00".into(),
        DataRef::DateTime(stamp) => {
            let (year, month, day, hour, minute, second, millis) = stamp.to_ymd_hms_milli();
            let clock = format!(
                "{hour:02}:{minute:02}:{second:02}{}",
                if millis == 0 { String::new() } else { format!(".{millis:03}") }
            );
            if stamp.as_f64() < 1.0 { clock } else { format!("{year:04}-{month:02}-{day:02} {clock}") }
        }
    }
}
