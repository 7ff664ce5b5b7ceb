//! Bytes that can be read more than once, as text in whichever encoding they have.

use std::io::{self, BufRead, BufReader, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use series::{Flaw, Place, quote};

use crate::BodyError;

const CHUNK: usize = 64 << 10;
/// `€ ‰ no-break space ° ± ² ³ µ º`, which say nothing about the language.
const UNIT_SIGNS: &[u8] = b"\x80\x89\xa0\xb0\xb1\xb2\xb3\xb5\xba";

pub trait Source {
    /// From the start.
    fn open(&self) -> io::Result<Box<dyn Read + '_>>;
}

impl Source for &[u8] {
    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(*self))
    }
}

/// A source that is known to be valid in its encoding from end to end.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    source: &'a dyn Source,
    pub encoding: &'static Encoding,
}

impl<'a> Text<'a> {
    /// A byte order mark decides, then `label`, then the content.
    pub fn new(source: &'a dyn Source, label: Option<&str>) -> Result<Self, BodyError> {
        let mut head = Vec::new();
        source.open()?.take(512).read_to_end(&mut head)?;
        let named = label.map(|label| {
            let detail = format!("{} is no `encoding`; write one such as utf-8 or windows-1250", quote(label));
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| BodyError::unclear(detail))
        });
        let known = Encoding::for_bom(&head).map(|(marked, _)| marked).or(named.transpose()?).or(utf_16(&head));
        let mut text = Self { source, encoding: known.unwrap_or(UTF_8) };
        if ![UTF_16LE, UTF_16BE].contains(&text.encoding) && head.iter().filter(|byte| **byte < 9).count() > 4 {
            return Err(BodyError::Malformed(Flaw::new(
                "this is not text; save it as CSV. `thingstead import` also takes xlsx",
            )));
        }
        let mut fault = text.first_fault()?;
        if fault.is_some()
            && known.is_none()
            && let Some(encoding) = code_page(source)?
        {
            text.encoding = encoding;
            fault = text.first_fault()?;
        }
        let Some(line) = fault else { return Ok(text) };
        let detail =
            format!("the text is not valid {}; save it as UTF-8, or name its `encoding`", text.encoding.name());
        Err(BodyError::Malformed(Flaw::new(detail).at(Place::Line(line))))
    }

    /// As UTF-8, without a byte order mark.
    pub fn open(&self) -> io::Result<impl BufRead + use<'a>> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(self.encoding).filter(|encoding| *encoding != UTF_8)).utf8_passthru(true).strip_bom(true);
        Ok(BufReader::with_capacity(CHUNK, decoder.build(self.source.open()?)))
    }

    fn first_fault(&self) -> io::Result<Option<usize>> {
        let mut input = BufReader::with_capacity(CHUNK, self.source.open()?);
        let mut decoder = self.encoding.new_decoder();
        let mut output = vec![0; CHUNK];
        let mut line = 1;
        loop {
            let bytes = input.fill_buf()?;
            let is_end = bytes.is_empty();
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(bytes, &mut output, is_end);
            line += memchr::memchr_iter(b'\n', &output[..written]).count();
            match result {
                DecoderResult::Malformed(..) => return Ok(Some(line)),
                _ if is_end => return Ok(None),
                _ => input.consume(read),
            }
        }
    }
}

/// Digits and delimiters leave every second byte zero.
fn utf_16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |offset| head.iter().skip(offset).step_by(2).filter(|byte| **byte == 0).count();
    let is_mostly = |here, there| zeros(here) > head.len() / 4 && zeros(there) <= head.len() / 32;
    is_mostly(1, 0).then_some(UTF_16LE).or(is_mostly(0, 1).then_some(UTF_16BE))
}

/// `None` for what is mostly UTF-8: a code page would garble the rest.
fn code_page(source: &dyn Source) -> io::Result<Option<&'static Encoding>> {
    let mut input = BufReader::new(source.open()?);
    let mut line = Vec::new();
    let mut sample = Vec::new();
    while sample.len() < CHUNK && input.by_ref().take(CHUNK as u64).read_until(b'\n', &mut line)? > 0 {
        if !line.is_ascii() {
            sample.extend_from_slice(&line);
        }
        line.clear();
    }
    let valid: usize = sample.utf8_chunks().map(|chunk| chunk.valid().chars().filter(|c| !c.is_ascii()).count()).sum();
    if valid >= sample.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count() {
        return Ok(None);
    }
    let is_lone_sign = |run: &[u8]| run.len() <= 2 && run.iter().all(|byte| UNIT_SIGNS.contains(byte));
    if sample.split(u8::is_ascii).all(is_lone_sign) {
        return Ok(Some(WINDOWS_1252));
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, true);
    Ok(Some(detector.guess(None, Utf8Detection::Deny)))
}
