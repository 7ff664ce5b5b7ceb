//! The file of an import, as bytes that can be read again and again.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::read::MultiGzDecoder;
use formats::source::Source;
use sha2::{Digest, Sha256};

use super::args::with_flags;
use crate::temporary::SharedFile;

pub struct Input {
    /// The file itself, or a temporary copy.
    file: SharedFile,
    is_gzip: bool,
    /// A file that is still being written is read only as far as it went at first.
    length: u64,
    /// How the text was packed, from the outside in.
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
    pub fn new(path: &Path, sheet: Option<&str>) -> Result<Self> {
        let unreadable = || format!("{} cannot be read", path.display());
        let mut input = if path == Path::new("-") {
            Self::from_copy(|out| Ok(_ = io::copy(&mut io::stdin(), out)?))?
        } else if path.metadata().with_context(unreadable)?.is_file() {
            File::open(path)
                .and_then(Self::from_file)
                .with_context(unreadable)?
        } else {
            Self::from_copy(|out| Ok(_ = io::copy(&mut File::open(path)?, out)?))
                .with_context(unreadable)?
        };
        if input.starts_with(&[0x1f, 0x8b]).with_context(unreadable)? {
            input.is_gzip = true;
            input.wrappers.push("gzip".into());
        }
        let is_old_workbook = input
            .starts_with(&[0xd0, 0xcf, 0x11, 0xe0])
            .with_context(unreadable)?;
        ensure!(
            !is_old_workbook,
            "this is an xls file, or a workbook with a password; save it as xlsx or CSV"
        );
        ensure!(
            !input.starts_with(br#"{"thingstead_backup""#)?,
            "this is a backup; `thingstead restore` reads it"
        );
        if !input.starts_with(b"PK\x03\x04")? {
            ensure!(
                sheet.is_none(),
                "--sheet is for workbooks, and this is none"
            );
            return Ok(input);
        }
        let mut book = tempfile::tempfile()?;
        let mut name = String::new();
        io::copy(&mut input.open()?, &mut book).with_context(unreadable)?;
        book.rewind()?;
        let table = Self::from_copy(|mut out| {
            name = formats::xlsx::to_csv(io::BufReader::new(book), sheet, &mut out)
                .map_err(|error| anyhow!(with_flags(&error)))?;
            Ok(())
        })?;
        input
            .wrappers
            .push(format!("xlsx, sheet {}", series::quote(&name)));
        Ok(Self {
            wrappers: input.wrappers,
            ..table
        })
    }

    fn starts_with(&self, mark: &[u8]) -> io::Result<bool> {
        let mut head = Vec::new();
        self.open()?
            .take(mark.len() as u64)
            .read_to_end(&mut head)?;
        Ok(head == mark)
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

    /// Keeps what `write` writes in a temporary file.
    fn from_copy(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let mut out =
            BufWriter::new(tempfile::tempfile().context("no temporary file can be made")?);
        write(&mut out)?;
        Ok(Self::from_file(
            out.into_inner().map_err(io::IntoInnerError::into_error)?,
        )?)
    }

    /// Of `context` and every byte.
    pub fn fingerprint(&self, context: &str) -> io::Result<String> {
        let mut hash = Sha256::new_with_prefix(context);
        let mut file = self.file.section(0..self.length);
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..length]);
        }
        Ok(hex::encode(&hash.finalize()[..16]))
    }
}
