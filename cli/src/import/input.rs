//! The file of an import, as bytes that can be read again and again.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::read::MultiGzDecoder;
use formats::source::Source;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::args::with_flags;

pub struct Input {
    path: PathBuf,
    is_gzip: bool,
    /// A file that is still being written is read only as far as it went at first.
    length: u64,
    /// How the text was packed, from the outside in.
    pub wrappers: Vec<String>,
    copy: Option<NamedTempFile>,
}

impl Source for Input {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        let file = File::open(&self.path)?.take(self.length);
        Ok(if self.is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) })
    }
}

impl Input {
    pub fn new(path: &Path, sheet: Option<&str>) -> Result<Self> {
        let mut input = Self { path: path.to_owned(), is_gzip: false, length: 0, wrappers: Vec::new(), copy: None };
        let unreadable = || format!("{} cannot be read", path.display());
        if path == Path::new("-") {
            input.replace(|out| Ok(_ = io::copy(&mut io::stdin(), out)?))?;
        } else if let Some(metadata) = Some(path.metadata().with_context(unreadable)?).filter(|it| it.is_file()) {
            input.length = metadata.len();
        } else {
            input.replace(|out| Ok(_ = io::copy(&mut File::open(path)?, out)?)).with_context(unreadable)?;
        }
        if input.starts_with(&[0x1f, 0x8b]).with_context(unreadable)? {
            input.is_gzip = true;
            input.wrappers.push("gzip".into());
        }
        let is_old_workbook = input.starts_with(&[0xd0, 0xcf, 0x11, 0xe0]).with_context(unreadable)?;
        ensure!(!is_old_workbook, "this is an xls file, or a workbook with a password; save it as xlsx or CSV");
        ensure!(!input.starts_with(br#"{"thingstead_backup""#)?, "this is a backup; `thingstead restore` reads it");
        if !input.starts_with(b"PK\x03\x04")? {
            ensure!(sheet.is_none(), "--sheet is for workbooks, and this is none");
            return Ok(input);
        }
        let (mut book, mut name) = (tempfile::tempfile()?, String::new());
        io::copy(&mut input.open()?, &mut book).with_context(unreadable)?;
        book.rewind()?;
        input.replace(|mut out| {
            name = formats::xlsx::to_csv(io::BufReader::new(book), sheet, &mut out)
                .map_err(|error| anyhow!(with_flags(&error)))?;
            Ok(())
        })?;
        input.wrappers.push(format!("xlsx, sheet {}", series::quote(&name)));
        Ok(input)
    }

    fn starts_with(&self, mark: &[u8]) -> io::Result<bool> {
        let mut head = Vec::new();
        self.open()?.take(mark.len() as u64).read_to_end(&mut head)?;
        Ok(head == mark)
    }

    fn replace(&mut self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut out = BufWriter::new(NamedTempFile::new().context("no temporary file can be made")?);
        write(&mut out)?;
        let copy = out.into_inner().map_err(io::IntoInnerError::into_error)?;
        (self.path, self.is_gzip, self.length) = (copy.path().to_owned(), false, copy.as_file().metadata()?.len());
        self.copy = Some(copy);
        Ok(())
    }

    /// Of `context` and every byte.
    pub fn fingerprint(&self, context: &str) -> io::Result<String> {
        let (mut hash, mut file, mut buffer) =
            (Sha256::new_with_prefix(context), File::open(&self.path)?.take(self.length), vec![0; 1 << 16]);
        while let length @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..length]);
        }
        Ok(hex::encode(&hash.finalize()[..16]))
    }
}
