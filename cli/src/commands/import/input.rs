//! Opens the file to import, in a form that can be read several times.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::read::MultiGzDecoder;
use formats::source::Source;
use sha2::{Digest, Sha256};

use super::messages::with_flags;
use crate::{client::GZIP_MAGIC, temporary::SharedFile};

/// The start of an xlsx file, which is a zip archive.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// The start of an xls file, and of an xlsx file that has a password.
const OLE_MAGIC: &[u8] = &[0xd0, 0xcf, 0x11, 0xe0];
const BACKUP_MAGIC: &[u8] = br#"{"thingstead_backup""#;

/// The text of a file or of standard input, with any gzip compression or workbook unpacked.
pub struct Input {
    /// The file itself, or a temporary copy.
    file: SharedFile,
    is_gzip: bool,
    /// The file's length when it was opened. Every pass stops there, even if the file has grown.
    length: u64,
    /// The containers around the text, such as `gzip`, outermost first. The summary shows them.
    pub wrappers: Vec<String>,
}

impl Source for Input {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        let file = self.file.section(0..self.length);
        Ok(if self.is_gzip {
            Box::new(MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        })
    }
}

impl Input {
    /// Opens a file, or standard input if `path` is `-`. A workbook is converted to CSV, and
    /// `sheet` chooses its sheet.
    pub fn new(path: &Path, sheet: Option<&str>) -> Result<Self> {
        let unreadable = || format!("{} cannot be read", path.display());
        let mut input = if path == Path::new("-") {
            Self::from_stream(io::stdin())?
        } else {
            Self::from_path(path).with_context(unreadable)?
        };
        if input.starts_with(GZIP_MAGIC).with_context(unreadable)? {
            input.is_gzip = true;
            input.wrappers.push("gzip".into());
        }
        ensure!(
            !input.starts_with(OLE_MAGIC).with_context(unreadable)?,
            "this is an xls file, or a workbook with a password; save it as xlsx or CSV"
        );
        ensure!(
            !input.starts_with(BACKUP_MAGIC)?,
            "this is a backup; `thingstead restore` reads it"
        );
        if !input.starts_with(ZIP_MAGIC)? {
            ensure!(
                sheet.is_none(),
                "--sheet is for workbooks, and this is none"
            );
            return Ok(input);
        }
        // Reading a zip archive needs a file that can seek, which gzip data cannot.
        let mut workbook = tempfile::tempfile()?;
        io::copy(&mut input.open()?, &mut workbook).with_context(unreadable)?;
        workbook.rewind()?;
        Self::from_workbook(workbook, sheet, input.wrappers)
    }

    fn from_path(path: &Path) -> Result<Self> {
        let is_regular_file = path.metadata()?.is_file();
        let file = File::open(path)?;
        if is_regular_file {
            Ok(Self::from_file(file)?)
        } else {
            Self::from_stream(file)
        }
    }

    /// Copies input that can be read only once, such as a pipe.
    fn from_stream(mut stream: impl Read) -> Result<Self> {
        Self::from_temp_file(|out| {
            io::copy(&mut stream, out)?;
            Ok(())
        })
    }

    fn from_workbook(
        workbook: File,
        sheet: Option<&str>,
        mut wrappers: Vec<String>,
    ) -> Result<Self> {
        let csv = Self::from_temp_file(|mut out| {
            let sheet_name = formats::xlsx::to_csv(BufReader::new(workbook), sheet, &mut out)
                .map_err(|error| anyhow!(with_flags(&error)))?;
            wrappers.push(format!("xlsx, sheet {}", series::quote(&sheet_name)));
            Ok(())
        })?;
        Ok(Self { wrappers, ..csv })
    }

    fn starts_with(&self, prefix: &[u8]) -> io::Result<bool> {
        let mut head = Vec::new();
        self.open()?
            .take(prefix.len() as u64)
            .read_to_end(&mut head)?;
        Ok(head == prefix)
    }

    fn from_file(file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self {
            file: SharedFile::new(file),
            is_gzip: false,
            length,
            wrappers: Vec::new(),
        })
    }

    /// Creates a temporary file, and lets `write` fill it.
    fn from_temp_file(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let file = tempfile::tempfile().context("no temporary file can be made")?;
        let mut out = BufWriter::new(file);
        write(&mut out)?;
        let file = out.into_inner().map_err(io::IntoInnerError::into_error)?;
        Ok(Self::from_file(file)?)
    }

    /// A hash of `settings` and of the file's content.
    pub fn fingerprint(&self, settings: &str) -> io::Result<String> {
        let mut hash = Sha256::new_with_prefix(settings);
        let mut file = self.file.section(0..self.length);
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..length]);
        }
        Ok(hex::encode(&hash.finalize()[..16]))
    }
}
