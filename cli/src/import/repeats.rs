//! Finds the rows that repeat a time, in bounded memory, whatever the size and order of the file.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    io::{self, BufReader, BufWriter, Read, Seek, Write},
};

use jiff::Timestamp;
use series::Place;
use tempfile::SpooledTempFile;

/// So many suspects are looked for in one pass over the log.
const AT_ONCE: usize = 400_000;
const EXAMPLES: usize = 5;

/// A series, a second and its nanoseconds.
type Key = [u8; 16];

/// A row is a suspect if its time lies within those that its series had before. Only suspects are ever held.
pub struct Finder {
    /// For each row: its key, its place, and whether it is a suspect.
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
    pub examples: Vec<(Place, Place)>,
}

impl Repeats {
    pub fn has(&self, row: usize) -> bool {
        self.marks.get(row / 64).is_some_and(|bits| bits >> (row % 64) & 1 == 1)
    }
}

impl Default for Finder {
    fn default() -> Self {
        let log = BufWriter::with_capacity(1 << 16, SpooledTempFile::new(4 << 20));
        Self { log, series: HashMap::new(), last: ((usize::MAX, 0), 0), spans: Vec::new(), rows: 0, suspects: 0 }
    }
}

impl Finder {
    pub fn add(&mut self, series: (usize, usize), at: Timestamp, place: Place) -> io::Result<()> {
        if self.last.0 != series {
            self.last = (series, *self.series.entry(series).or_insert(self.spans.len()));
            self.spans.resize(self.series.len(), (Timestamp::MAX, Timestamp::MIN));
        }
        let (id, (first, last)) = (self.last.1, self.spans[self.last.1]);
        let is_suspect = first <= at && at <= last;
        self.spans[id] = (first.min(at), last.max(at));
        (self.rows, self.suspects) = (self.rows + 1, self.suspects + usize::from(is_suspect));
        let key =
            (id as u128) << 96 | u128::from(at.subsec_nanosecond() as u32) << 64 | u128::from(at.as_second() as u64);
        let (Place::Line(number) | Place::Index(number)) = place;
        let tail = (number as u64) << 2 | u64::from(matches!(place, Place::Index(_))) << 1 | u64::from(is_suspect);
        self.log.write_all(&key.to_le_bytes())?;
        self.log.write_all(&tail.to_le_bytes())
    }

    pub fn finish(self) -> io::Result<Repeats> {
        let (mut log, mut repeats) =
            (self.log.into_inner().map_err(io::IntoInnerError::into_error)?, Repeats::default());
        let (passes, hasher) = (self.suspects.div_ceil(AT_ONCE) as u64, RandomState::new());
        let mut each = |visit: &mut dyn FnMut(usize, Key, u64)| {
            log.rewind()?;
            let (mut log, mut key, mut tail) = (BufReader::with_capacity(1 << 16, &mut log), [0; 16], [0; 8]);
            (0..self.rows).try_for_each(|row| {
                log.read_exact(&mut key)
                    .and(log.read_exact(&mut tail))
                    .map(|()| visit(row, key, u64::from_le_bytes(tail)))
            })
        };
        let place = |tail: u64| if tail & 2 == 0 { Place::Line } else { Place::Index }((tail >> 2) as usize);
        for pass in 0..passes {
            // For each key that a suspect has, the first row that has it.
            let mut firsts = HashMap::<Key, u64>::new();
            each(&mut |_, key, tail| {
                if tail & 1 == 1 && hasher.hash_one(key) % passes == pass {
                    firsts.insert(key, u64::MAX);
                }
            })?;
            repeats.marks.resize(self.rows.div_ceil(64), 0);
            let most = repeats.examples.len() + EXAMPLES;
            each(&mut |row, key, tail| match firsts.get_mut(&key) {
                None => {}
                Some(first @ &mut u64::MAX) => *first = tail,
                Some(first) => {
                    repeats.marks[row / 64] |= 1 << (row % 64);
                    repeats.count += 1;
                    repeats.examples.extend((repeats.examples.len() < most).then(|| (place(tail), place(*first))));
                }
            })?;
        }
        repeats.examples.sort();
        repeats.examples.truncate(EXAMPLES);
        Ok(repeats)
    }
}
