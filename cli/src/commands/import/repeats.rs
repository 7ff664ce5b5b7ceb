//! Finds the rows that repeat a time, or the values that differ from an earlier one, in bounded memory, whatever the size and order of the file.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    io::{self, BufReader, BufWriter, Read, Seek, Write},
};

use jiff::Timestamp;
use series::InputLocation;
use tempfile::SpooledTempFile;

/// So many suspects are looked for in one pass over the log.
const AT_ONCE: usize = 220_000;
const EXAMPLES: usize = 5;

/// A series, a second and its nanoseconds.
type Key = [u8; 16];

/// One row of the log.
#[derive(Clone, Copy)]
struct Logged {
    number: usize,
    /// Its place, and in the lowest bit whether it is a suspect.
    tail: u64,
    digest: u64,
}

/// A row is a suspect if its time lies within those that its series had before. Only suspects are ever held.
pub struct RepeatFinder {
    /// For each row: its key, its place, whether it is a suspect, and the digest of its content.
    log: BufWriter<SpooledTempFile>,
    series: HashMap<(usize, usize), usize>,
    last: ((usize, usize), usize),
    spans: Vec<(Timestamp, Timestamp)>,
    rows: usize,
    suspects: usize,
}

#[derive(Default)]
pub struct Repeats {
    /// A bit for each row.
    marks: Vec<u64>,
    pub count: usize,
    /// The first few: the row, and the one that it repeats.
    pub examples: Vec<(InputLocation, InputLocation)>,
    /// The number of the first marked row, and of the row that it repeats.
    pub first_pair: Option<(usize, usize)>,
}

impl Repeats {
    pub fn has(&self, row: usize) -> bool {
        self.marks
            .get(row / 64)
            .is_some_and(|bits| bits >> (row % 64) & 1 == 1)
    }
}

impl Default for RepeatFinder {
    fn default() -> Self {
        let log = BufWriter::with_capacity(1 << 16, SpooledTempFile::new(4 << 20));
        Self {
            log,
            series: HashMap::new(),
            last: ((usize::MAX, 0), 0),
            spans: Vec::new(),
            rows: 0,
            suspects: 0,
        }
    }
}

impl RepeatFinder {
    /// The row is marked if an earlier one has its series and time.
    pub fn add(
        &mut self,
        series: (usize, usize),
        at: Timestamp,
        place: InputLocation,
    ) -> io::Result<()> {
        self.add_value(series, at, place, self.rows as u64)
    }

    /// The value is marked if the first one of its series and time has another digest.
    pub fn add_value(
        &mut self,
        series: (usize, usize),
        at: Timestamp,
        place: InputLocation,
        digest: u64,
    ) -> io::Result<()> {
        if self.last.0 != series {
            self.last = (
                series,
                *self.series.entry(series).or_insert(self.spans.len()),
            );
            self.spans
                .resize(self.series.len(), (Timestamp::MAX, Timestamp::MIN));
        }
        let id = self.last.1;
        let (first, last) = self.spans[self.last.1];
        let is_suspect = first <= at && at <= last;
        self.spans[id] = (first.min(at), last.max(at));
        (self.rows, self.suspects) = (self.rows + 1, self.suspects + usize::from(is_suspect));
        let key = (id as u128) << 96
            | u128::from(at.subsec_nanosecond() as u32) << 64
            | u128::from(at.as_second() as u64);
        let (InputLocation::Line(number) | InputLocation::Index(number)) = place;
        let tail = (number as u64) << 2
            | u64::from(matches!(place, InputLocation::Index(_))) << 1
            | u64::from(is_suspect);
        self.log.write_all(&key.to_le_bytes())?;
        self.log.write_all(&tail.to_le_bytes())?;
        self.log.write_all(&digest.to_le_bytes())
    }

    pub fn finish(self) -> io::Result<Repeats> {
        let mut log = self
            .log
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?;
        let mut repeats = Repeats::default();
        let passes = self.suspects.div_ceil(AT_ONCE) as u64;
        let hasher = RandomState::new();
        let mut each = |visit: &mut dyn FnMut(Key, Logged)| -> io::Result<()> {
            log.rewind()?;
            let mut log = BufReader::with_capacity(1 << 16, &mut log);
            let mut key = [0; 16];
            let mut tail = [0; 8];
            let mut digest = [0; 8];
            for number in 0..self.rows {
                log.read_exact(&mut key)?;
                log.read_exact(&mut tail)?;
                log.read_exact(&mut digest)?;
                visit(
                    key,
                    Logged {
                        number,
                        tail: u64::from_le_bytes(tail),
                        digest: u64::from_le_bytes(digest),
                    },
                );
            }
            Ok(())
        };
        let place =
            |tail: u64| if tail & 2 == 0 { InputLocation::Line } else { InputLocation::Index }((tail >> 2) as usize);
        for pass in 0..passes {
            // For each key that a suspect has, the first row that has it.
            let mut firsts = HashMap::<Key, Option<Logged>>::new();
            each(&mut |key, row| {
                if row.tail & 1 == 1 && hasher.hash_one(key) % passes == pass {
                    firsts.insert(key, None);
                }
            })?;
            repeats.marks.resize(self.rows.div_ceil(64), 0);
            let most = repeats.examples.len() + EXAMPLES;
            each(&mut |key, row| {
                let Some(first) = firsts.get_mut(&key) else {
                    return;
                };
                let first = *first.get_or_insert(row);
                if first.digest != row.digest {
                    repeats.marks[row.number / 64] |= 1 << (row.number % 64);
                    repeats.count += 1;
                    repeats.examples.extend(
                        (repeats.examples.len() < most)
                            .then(|| (place(row.tail), place(first.tail))),
                    );
                    if repeats
                        .first_pair
                        .is_none_or(|(number, _)| row.number < number)
                    {
                        repeats.first_pair = Some((row.number, first.number));
                    }
                }
            })?;
        }
        repeats.examples.sort();
        repeats.examples.truncate(EXAMPLES);
        Ok(repeats)
    }
}
