//! Converts a sheet of an xlsx workbook to CSV, one cell at a time. Line numbers in the CSV equal
//! the sheet's row numbers.

use std::io::{self, Read, Seek, SeekFrom, Write};

use calamine::{DataRef, Reader, SheetVisible, Xlsx};
use series::{InputError, quote};

use crate::BodyError;

/// Guards against zip bombs. A workbook may unpack to this many times its size, plus
/// [`EXTRA_BYTES_ALLOWED`]. The same limit applies to the CSV text.
const MAX_COMPRESSION_RATIO: u64 = 100;
const EXTRA_BYTES_ALLOWED: u64 = 16 << 20;

fn too_large() -> BodyError {
    BodyError::TooLarge(format!(
        "this workbook unpacks to over {MAX_COMPRESSION_RATIO} times its size; save \
         the sheet as CSV"
    ))
}

/// Fails if the workbook unpacks to too many bytes. Otherwise returns the limit for this workbook.
fn check_size(input: &mut (impl Read + Seek)) -> Result<u64, BodyError> {
    let max_bytes = input.seek(SeekFrom::End(0))? * MAX_COMPRESSION_RATIO + EXTRA_BYTES_ALLOWED;
    let mut archive = zip::ZipArchive::new(&mut *input).map_err(unreadable)?;
    if archive
        .decompressed_size()
        .is_some_and(|declared| declared > max_bytes.into())
    {
        return Err(too_large());
    }
    // The declared sizes may be false, so unpack every part. A damaged part is skipped here,
    // because it matters only if it is read later.
    let mut bytes_left = max_bytes;
    for index in 0..archive.len() {
        let Ok(mut part) = archive.by_index(index).map(|part| part.take(bytes_left)) else {
            continue;
        };
        io::copy(&mut part, &mut io::sink()).ok();
        bytes_left = Some(part.limit())
            .filter(|bytes_left| *bytes_left > 0)
            .ok_or_else(too_large)?;
    }
    input.rewind()?;
    Ok(max_bytes)
}

fn unreadable(error: impl std::fmt::Display) -> BodyError {
    BodyError::Malformed(InputError::new(format!(
        "this is not an xlsx workbook that can be read: {error}"
    )))
}

/// Writes one sheet of a workbook to `out` as CSV, and returns the sheet's name.
///
/// Without `sheet`, the workbook must have exactly one visible sheet that has rows.
pub fn to_csv(
    mut input: impl Read + Seek,
    sheet: Option<&str>,
    out: &mut impl Write,
) -> Result<String, BodyError> {
    let max_bytes = check_size(&mut input)?;
    let mut book = Xlsx::new(input).map_err(unreadable)?;
    let name = choose_sheet(&mut book, sheet)?;
    write_sheet(&mut book, &name, max_bytes, out)?;
    Ok(name)
}

fn choose_sheet(
    book: &mut Xlsx<impl Read + Seek>,
    wanted: Option<&str>,
) -> Result<String, BodyError> {
    let mut candidates = Vec::new();
    for sheet in book.sheets_metadata().to_vec() {
        let is_wanted = wanted.map_or(sheet.visible == SheetVisible::Visible, |name| {
            name == sheet.name
        });
        if is_wanted
            && let Ok(mut cells) = book.worksheet_cells_reader(&sheet.name)
            && cells.next_cell().map_err(unreadable)?.is_some()
        {
            candidates.push(sheet.name);
        }
    }
    if let [name] = &candidates[..] {
        return Ok(name.clone());
    }
    let all: Vec<_> = book.sheet_names().iter().map(|name| quote(name)).collect();
    Err(BodyError::unclear(format!(
        "choose a sheet that has rows with `sheet`; the sheets are {}",
        all.join(", ")
    )))
}

fn write_sheet(
    book: &mut Xlsx<impl Read + Seek>,
    name: &str,
    max_bytes: u64,
    out: &mut impl Write,
) -> Result<(), BodyError> {
    let mut cells = book.worksheet_cells_reader(name).map_err(unreadable)?;
    let mut bytes_left = max_bytes;
    let mut previous_row = 0;
    let mut previous_column = 0;
    while let Some(cell) = cells.next_cell().map_err(unreadable)? {
        let (row, column) = cell.get_position();
        if (row, column) < (previous_row, previous_column) {
            return Err(unreadable("its cells are out of order"));
        }
        let text = cell_text(cell.get_value());
        let line_ends = u64::from(row - previous_row);
        let commas = u64::from(if line_ends > 0 {
            column
        } else {
            column - previous_column
        });
        bytes_left = bytes_left
            .checked_sub(line_ends + commas + text.len() as u64)
            .ok_or_else(too_large)?;
        (0..line_ends).try_for_each(|_| out.write_all(b"\n"))?;
        (0..commas).try_for_each(|_| out.write_all(b","))?;
        out.write_all(text.as_bytes())?;
        previous_row = row;
        previous_column = column;
    }
    // Without a line end, a last row whose final cells are empty would look cut off.
    out.write_all(b"\n")?;
    Ok(())
}

fn cell_text(value: &DataRef) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        // `1.234` could be read back as having a thousands separator, and `1.2340` cannot.
        DataRef::Float(number) => match number.to_string() {
            text if text
                .split_once('.')
                .is_some_and(|(_, fraction)| fraction.len() == 3) =>
            {
                text + "0"
            }
            text => text,
        },
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::Error(error) => error.to_string(),
        DataRef::SharedString(text) => quoted(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            quoted(text)
        }
        DataRef::DateTime(date_time) if date_time.is_duration() && date_time.as_f64() > 1.0 => {
            date_time.as_f64().to_string()
        }
        DataRef::DateTime(date_time) if date_time.as_f64() == 1.0 => "24:00:00".into(),
        DataRef::DateTime(date_time) => {
            let (year, month, day, hour, minute, second, millis) = date_time.to_ymd_hms_milli();
            let clock = format!(
                "{hour:02}:{minute:02}:{second:02}{}",
                if millis == 0 {
                    String::new()
                } else {
                    format!(".{millis:03}")
                }
            );
            if date_time.as_f64() < 1.0 {
                clock
            } else {
                format!("{year:04}-{month:02}-{day:02} {clock}")
            }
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
            let kind = format!(
                "http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}"
            );
            format!(
                r#"<Relationships><Relationship Id="r" Type="{kind}" Target="{to}"/></Relationships>"#
            )
        };
        let parts = [
            ("_rels/.rels", relation("officeDocument", "xl/workbook.xml")),
            (
                "xl/_rels/workbook.xml.rels",
                relation("worksheet", "worksheets/s.xml"),
            ),
            (
                "xl/workbook.xml",
                r#"<workbook><sheets><sheet name="s" r:id="r"/></sheets></workbook>"#.into(),
            ),
            (
                "xl/sharedStrings.xml",
                format!("<sst><si><t>{shared}</t></si></sst>"),
            ),
            (
                "xl/worksheets/s.xml",
                format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
            ),
        ];
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, text) in parts {
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(text.as_bytes()).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    #[test]
    fn a_workbook_that_unpacks_to_too_much_is_refused() {
        let cell = r#"<c t="s"><v>0</v></c>"#;
        let mut text = Vec::new();
        let plain = workbook(
            "a",
            &format!(r#"<row>{cell}</row><row r="3"><c r="C3"><v>1</v></c></row>"#),
        );
        assert_eq!(to_csv(Cursor::new(plain), None, &mut text), Ok("s".into()));
        assert_eq!(text, b"\"a\"\n\n,,1\n");

        let huge_string = workbook(&"a".repeat(20 << 20), "");
        let mut false_size = huge_string.clone();
        let size = ((20 << 20) + 27_u32).to_le_bytes();
        for offset in memchr::memmem::find_iter(&huge_string, &size) {
            false_size[offset..offset + 4].copy_from_slice(&100_u32.to_le_bytes());
        }
        assert_ne!(false_size, huge_string);
        assert!(to_csv(Cursor::new(false_size), None, &mut io::sink()).is_err());
        let repeated_string = workbook(
            &"a".repeat(30_000),
            &format!("<row>{cell}</row>").repeat(1_000),
        );
        let distant_cells = workbook(
            "",
            &String::from_iter(
                (1..3_000)
                    .map(|row| format!(r#"<row r="{row}"><c r="XFD{row}"><v>1</v></c></row>"#)),
            ),
        );
        for book in [huge_string, repeated_string, distant_cells] {
            assert_eq!(
                to_csv(Cursor::new(book), None, &mut io::sink()),
                Err(too_large())
            );
        }
    }
}
