//! Finds repeated times in a file of any size and order, without keeping its rows in memory.
//!
//! Every item, which is a row or a single value, is appended to a log in a temporary file. An item
//! can repeat a time only if it lies within the time span that its series has covered so far. Such
//! an item is a *candidate*, and only the candidates' keys are loaded into memory afterwards. A
//! file that is sorted by time and repeats none has no candidates, so its log is never read.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    io::{self, BufReader, BufWriter, Read, Seek, Write},
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use series::InputLocation;
use tempfile::SpooledTempFile;

use super::contents::TimeSpan;

/// With more candidates than this, the log is searched in several passes to bound the memory.
const CANDIDATES_PER_PASS: usize = 220_000;
const MAX_EXAMPLES: usize = 5;
const MAX_LOG_BYTES_IN_MEMORY: usize = 4 << 20;
const BUFFER_BYTES: usize = 1 << 16;

/// Identifies a series: a sequence of items in which each time should occur only once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct SeriesKey {
    /// The id of the thing's name.
    pub thing: usize,
    /// The id of a field or of a row's key, or 0 if the series has all rows of the thing.
    pub key: usize,
}

/// A series' number (32 bits), then a time's nanoseconds (32 bits) and seconds (64 bits). These are
/// bytes because the alignment of a `u128` would enlarge the map of candidates.
type TimeKey = [u8; 16];

fn time_key(series_number: usize, at: Timestamp) -> TimeKey {
    let series = (series_number as u128) << 96;
    let nanoseconds = u128::from(at.subsec_nanosecond() as u32) << 64;
    let seconds = u128::from(at.as_second() as u64);
    (series | nanoseconds | seconds).to_le_bytes()
}

/// An item's location and whether the item is a candidate, packed into 8 bytes of the log.
#[derive(Clone, Copy)]
struct PackedLocation(u64);

impl PackedLocation {
    const IS_CANDIDATE: u64 = 0b01;
    const IS_INDEX: u64 = 0b10;
    const FLAG_BITS: u32 = 2;

    fn new(location: InputLocation, is_candidate: bool) -> Self {
        let mut bits = match location {
            InputLocation::Line(line) => (line as u64) << Self::FLAG_BITS,
            InputLocation::Index(index) => (index as u64) << Self::FLAG_BITS | Self::IS_INDEX,
        };
        if is_candidate {
            bits |= Self::IS_CANDIDATE;
        }
        Self(bits)
    }

    fn is_candidate(self) -> bool {
        self.0 & Self::IS_CANDIDATE != 0
    }

    fn unpack(self) -> InputLocation {
        let number = (self.0 >> Self::FLAG_BITS) as usize;
        if self.0 & Self::IS_INDEX == 0 {
            InputLocation::Line(number)
        } else {
            InputLocation::Index(number)
        }
    }
}

/// An item as it is read back from the log.
#[derive(Clone, Copy)]
struct LoggedItem {
    /// The item's position in the log, counted from 0.
    number: usize,
    location: PackedLocation,
    hash: u64,
}

/// The items that a [`RepeatFinder`] found to be repeats.
#[derive(Default)]
pub struct Repeats {
    /// A bit for each item, which is set for a repeat.
    bits: Vec<u64>,
    pub count: usize,
    /// The locations of the first few repeats, each with that of the item that it repeats.
    pub examples: Vec<(InputLocation, InputLocation)>,
    /// The number of the first repeat, and the number of the item that it repeats.
    pub first_pair: Option<(usize, usize)>,
}

impl Repeats {
    /// Whether an item is a repeat. Items are numbered from 0, in the order of adding.
    pub fn contains(&self, number: usize) -> bool {
        self.bits
            .get(number / 64)
            .is_some_and(|bits| bits >> (number % 64) & 1 == 1)
    }

    fn insert(&mut self, repeat: LoggedItem, original: LoggedItem) {
        self.bits[repeat.number / 64] |= 1 << (repeat.number % 64);
        self.count += 1;
        if self
            .first_pair
            .is_none_or(|(first, _)| repeat.number < first)
        {
            self.first_pair = Some((repeat.number, original.number));
        }
    }
}

/// Collects items, and then finds those that repeat the series and time of an earlier item.
pub struct RepeatFinder {
    /// For each item: its [`TimeKey`], its [`PackedLocation`] and the hash of its content.
    log: BufWriter<SpooledTempFile>,
    series_numbers: HashMap<SeriesKey, usize>,
    /// The previous item's series and its number, which saves a lookup for most items.
    previous_series: Option<(SeriesKey, usize)>,
    /// The span that each series has covered so far, indexed by the series' number.
    spans: Vec<TimeSpan>,
    items: usize,
    candidates: usize,
}

impl Default for RepeatFinder {
    fn default() -> Self {
        let file = SpooledTempFile::new(MAX_LOG_BYTES_IN_MEMORY);
        Self {
            log: BufWriter::with_capacity(BUFFER_BYTES, file),
            series_numbers: HashMap::new(),
            previous_series: None,
            spans: Vec::new(),
            items: 0,
            candidates: 0,
        }
    }
}

impl RepeatFinder {
    /// Adds a row, which is a repeat if any earlier row has its series and time.
    pub fn add_row(
        &mut self,
        series: SeriesKey,
        at: Timestamp,
        location: InputLocation,
    ) -> Result<()> {
        // With its own number as its hash, the row differs from every other row.
        self.add_value(series, at, location, self.items as u64)
    }

    /// Adds a value, which is a repeat if the first value of its series and time has another hash.
    pub fn add_value(
        &mut self,
        series: SeriesKey,
        at: Timestamp,
        location: InputLocation,
        hash: u64,
    ) -> Result<()> {
        let series_number = self.series_number(series);
        let mut is_candidate = false;
        if let Some(span) = self.spans.get_mut(series_number) {
            is_candidate = span.contains(at);
            span.include(at);
        } else {
            self.spans.push(TimeSpan::of(at));
        }
        self.items += 1;
        self.candidates += usize::from(is_candidate);

        let location = PackedLocation::new(location, is_candidate);
        self.append(time_key(series_number, at), location, hash)
            .context("the temporary file cannot grow; set TMPDIR")
    }

    /// Numbers the series from 0, in the order in which they first occur.
    fn series_number(&mut self, series: SeriesKey) -> usize {
        if let Some((previous, number)) = self.previous_series
            && previous == series
        {
            return number;
        }
        let next_number = self.series_numbers.len();
        let number = *self.series_numbers.entry(series).or_insert(next_number);
        self.previous_series = Some((series, number));
        number
    }

    fn append(&mut self, key: TimeKey, location: PackedLocation, hash: u64) -> io::Result<()> {
        self.log.write_all(&key)?;
        self.log.write_all(&location.0.to_le_bytes())?;
        self.log.write_all(&hash.to_le_bytes())
    }

    /// Searches the log for the repeats.
    pub fn finish(self) -> io::Result<Repeats> {
        let mut log = Log {
            file: self
                .log
                .into_inner()
                .map_err(io::IntoInnerError::into_error)?,
            items: self.items,
        };
        let mut repeats = Repeats::default();
        let passes = self.candidates.div_ceil(CANDIDATES_PER_PASS) as u64;
        let hasher = RandomState::new();
        for pass in 0..passes {
            log.find_repeats(|key| hasher.hash_one(key) % passes == pass, &mut repeats)?;
        }
        repeats.examples.sort();
        repeats.examples.truncate(MAX_EXAMPLES);
        Ok(repeats)
    }
}

/// The complete log of a [`RepeatFinder`].
struct Log {
    file: SpooledTempFile,
    items: usize,
}

impl Log {
    /// Adds the repeats whose key `is_in_pass` accepts, and the first few of them as examples.
    fn find_repeats(
        &mut self,
        is_in_pass: impl Fn(TimeKey) -> bool,
        repeats: &mut Repeats,
    ) -> io::Result<()> {
        // The first item with each candidate's key. The second read of the log fills in the items.
        let mut originals = HashMap::<TimeKey, Option<LoggedItem>>::new();
        self.each_item(|key, item| {
            if item.location.is_candidate() && is_in_pass(key) {
                originals.insert(key, None);
            }
        })?;

        repeats.bits.resize(self.items.div_ceil(64), 0);
        let max_examples = repeats.examples.len() + MAX_EXAMPLES;
        self.each_item(|key, item| {
            let Some(original) = originals.get_mut(&key) else {
                return;
            };
            let original = *original.get_or_insert(item);
            if original.hash == item.hash {
                return;
            }
            repeats.insert(item, original);
            if repeats.examples.len() < max_examples {
                let example = (item.location.unpack(), original.location.unpack());
                repeats.examples.push(example);
            }
        })
    }

    fn each_item(&mut self, mut visit: impl FnMut(TimeKey, LoggedItem)) -> io::Result<()> {
        self.file.rewind()?;
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, &mut self.file);
        let mut key = [0; 16];
        let mut location = [0; 8];
        let mut hash = [0; 8];
        for number in 0..self.items {
            reader.read_exact(&mut key)?;
            reader.read_exact(&mut location)?;
            reader.read_exact(&mut hash)?;
            let item = LoggedItem {
                number,
                location: PackedLocation(u64::from_le_bytes(location)),
                hash: u64::from_le_bytes(hash),
            };
            visit(key, item);
        }
        Ok(())
    }
}
