//! A sheet of an xlsx workbook as CSV, a cell at a time, with each row on the line of its number.

use std::io::{self, Read, Seek, SeekFrom, Write};

use calamine::{DataRef, Reader, SheetVisible, Xlsx};
use series::{Flaw, quote};

use crate::BodyError;

/// A workbook may unpack to this many times its size, and [`SPARE`] more. So may its sheet as text.
const SWELLING: u64 = 100;
const SPARE: u64 = 16 << 20;

fn swollen() -> BodyError {
    BodyError::TooLarge(format!("this workbook unpacks to over {SWELLING} times its size; save the sheet as CSV"))
}

/// Returns the bytes that it may unpack to.
fn check_size(input: &mut (impl Read + Seek)) -> Result<u64, BodyError> {
    let most = input.seek(SeekFrom::End(0))? * SWELLING + SPARE;
    let mut archive = zip::ZipArchive::new(&mut *input).map_err(broken)?;
    if archive.decompressed_size().is_some_and(|declared| declared > most.into()) {
        return Err(swollen());
    }
    // What it declares need not be true. A part that cannot be unpacked matters only if it is read.
    let mut left = most;
    for index in 0..archive.len() {
        let Ok(mut part) = archive.by_index(index).map(|part| part.take(left)) else { continue };
        io::copy(&mut part, &mut io::sink()).ok();
        left = Some(part.limit()).filter(|left| *left > 0).ok_or_else(swollen)?;
    }
    input.rewind()?;
    Ok(most)
}

fn broken(error: impl std::fmt::Display) -> BodyError {
    BodyError::Malformed(Flaw::new(format!("this is not an xlsx workbook that can be read: {error}")))
}

/// Returns the name of the sheet, which without `sheet` is the only visible one that has rows.
pub fn to_csv(mut input: impl Read + Seek, sheet: Option<&str>, out: &mut impl Write) -> Result<String, BodyError> {
    let mut left = check_size(&mut input)?;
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
        let (text, ends) = (text(cell.get_value()), u64::from(to_row - row));
        let commas = u64::from(if ends > 0 { to_column } else { to_column - column });
        left = left.checked_sub(ends + commas + text.len() as u64).ok_or_else(swollen)?;
        for (mark, count) in [(b"\n", ends), (b",", commas)] {
            (0..count).try_for_each(|_| out.write_all(mark))?;
        }
        (row, column) = (to_row, to_column);
        out.write_all(text.as_bytes())?;
    }
    // Without a line end, a last row whose final cells are empty would look cut off.
    out.write_all(b"\n")?;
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

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use zip::{ZipWriter, write::SimpleFileOptions};

    use super::*;

    fn workbook(shared: &str, rows: &str) -> Vec<u8> {
        let relation = |kind, to| {
            let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
            format!(r#"<Relationships><Relationship Id="r" Type="{kind}" Target="{to}"/></Relationships>"#)
        };
        let parts = [
            ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
            ("xl/_rels/workbook.xml.rels", relation("worksheet", "worksheets/s.xml")),
            ("xl/workbook.xml", r#"<workbook><sheets><sheet name="s" r:id="r"/></sheets></workbook>"#.into()),
            ("xl/sharedStrings.xml", format!("<sst><si><t>{shared}</t></si></sst>")),
            ("xl/worksheets/s.xml", format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
        ];
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, text) in parts {
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(text.as_bytes()).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    #[test]
    fn a_workbook_that_swells_is_refused() {
        let (cell, mut text) = (r#"<c t="s"><v>0</v></c>"#, Vec::new());
        let plain = workbook("a", &format!(r#"<row>{cell}</row><row r="3"><c r="C3"><v>1</v></c></row>"#));
        assert_eq!(to_csv(Cursor::new(plain), None, &mut text), Ok("s".into()));
        assert_eq!(text, b"\"a\"\n\n,,1\n");

        let unpacks = workbook(&"a".repeat(20 << 20), "");
        let (mut lies, size) = (unpacks.clone(), ((20 << 20) + 27_u32).to_le_bytes());
        for at in memchr::memmem::find_iter(&unpacks, &size) {
            lies[at..at + 4].copy_from_slice(&100_u32.to_le_bytes());
        }
        assert_ne!(lies, unpacks);
        assert!(to_csv(Cursor::new(lies), None, &mut io::sink()).is_err());
        let repeats = workbook(&"a".repeat(30_000), &format!("<row>{cell}</row>").repeat(1_000));
        let is_far = workbook(
            "",
            &String::from_iter((1..3_000).map(|row| format!(r#"<row r="{row}"><c r="XFD{row}"><v>1</v></c></row>"#))),
        );
        for book in [unpacks, repeats, is_far] {
            assert_eq!(to_csv(Cursor::new(book), None, &mut io::sink()), Err(swollen()));
        }
    }
}
