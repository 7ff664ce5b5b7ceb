//! Bytes that can be read more than once, and their decoding into text.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use series::{InputError, InputLocation, quote};

use crate::BodyError;

const BUFFER_BYTES: usize = 64 << 10;
/// How much of a file is searched for a byte order mark and for signs of a binary file.
const HEAD_BYTES: u64 = 512;
/// A file with more control characters than this in its first bytes is binary.
const MAX_CONTROL_BYTES: usize = 4;

/// The bytes of a file or a request body. Readers make several passes, so a source can be opened
/// again and again.
pub trait Source {
    /// Opens the source at its first byte.
    fn open(&self) -> io::Result<Box<dyn Read + '_>>;
}

impl Source for &[u8] {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(*self))
    }
}

/// A [`Source`] together with its encoding, in which all of its bytes have been checked to be
/// valid.
#[derive(Clone, Copy)]
pub struct DecodedText<'a> {
    source: &'a dyn Source,
    pub encoding: &'static Encoding,
}

impl<'a> DecodedText<'a> {
    /// Takes the encoding from a byte order mark, or else from `label`. The default is UTF-8.
    ///
    /// A legacy code page is never guessed. A file of readings has too few non-ASCII letters to
    /// tell code pages apart, and a wrong guess would silently garble the names of fields.
    pub fn new(source: &'a dyn Source, label: Option<&str>) -> Result<Self, BodyError> {
        let given = label.map(encoding_for_label).transpose()?;
        let mut head = Vec::new();
        source.open()?.take(HEAD_BYTES).read_to_end(&mut head)?;
        let encoding =
            Encoding::for_bom(&head).map_or(given.unwrap_or(UTF_8), |(encoding, _)| encoding);
        if is_binary(&head, encoding) {
            return Err(BodyError::Malformed(InputError::new(
                "this is not text; save it as CSV in UTF-8. `thingstead import` also takes \
                 xlsx. For UTF-16 without a byte order mark, give `encoding` as utf-16le or \
                 utf-16be",
            )));
        }
        let text = Self { source, encoding };
        if let Some(line) = text.first_invalid_line()? {
            let detail = format!(
                "the text is not valid {}; save it as UTF-8, or name its `encoding`, such \
                 as windows-1252 for a Western European or American file from Excel",
                encoding.name()
            );
            return Err(BodyError::Malformed(
                InputError::new(detail).at(InputLocation::Line(line)),
            ));
        }
        Ok(text)
    }

    /// Opens the text as UTF-8, without a byte order mark.
    pub fn open(&self) -> io::Result<impl BufRead + use<'a>> {
        // UTF-8 has already been checked, so it can pass through without being decoded.
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(self.encoding).filter(|encoding| *encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(self.source.open()?);
        Ok(BufReader::with_capacity(BUFFER_BYTES, decoded))
    }

    /// The first line that has invalid bytes. The decoder in [`Self::open`] would not report them.
    fn first_invalid_line(&self) -> io::Result<Option<usize>> {
        let mut input = BufReader::with_capacity(BUFFER_BYTES, self.source.open()?);
        let mut decoder = self.encoding.new_decoder();
        let mut output = vec![0; BUFFER_BYTES];
        let mut line = 1;
        loop {
            let bytes = input.fill_buf()?;
            let is_end = bytes.is_empty();
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut output, is_end);
            line += memchr::memchr_iter(b'\n', &output[..written]).count();
            match result {
                DecoderResult::Malformed(..) => return Ok(Some(line)),
                _ if is_end => return Ok(None),
                _ => input.consume(read),
            }
        }
    }
}

fn encoding_for_label(label: &str) -> Result<&'static Encoding, BodyError> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        BodyError::unclear(format!(
            "{} is not a known `encoding`; give one such as utf-8 or windows-1250",
            quote(label)
        ))
    })
}

fn is_binary(head: &[u8], encoding: &'static Encoding) -> bool {
    let is_utf_16 = [UTF_16LE, UTF_16BE].contains(&encoding);
    !is_utf_16 && head.iter().filter(|byte| **byte < b'\t').count() > MAX_CONTROL_BYTES
}
