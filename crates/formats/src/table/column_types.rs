//! Infers from all cells of a column whether it holds text, and which decimal mark it uses.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use series::quote;

use super::cell::{Cell, NumberShape};
use crate::{
    BodyError,
    options::{Decimal, Delimiter},
};

/// If a column has numbers and at most this many distinct words, the words are error codes, however
/// often they occur.
const MAX_ERROR_CODES: usize = 3;

/// Counts the kinds of cells in one column, for one group of rows.
#[derive(Clone, Default)]
pub struct CellCounts {
    numbers: u64,
    words: u64,
    /// The hashes of the first few distinct words.
    distinct_words: Vec<u64>,
    has_padded: bool,
    pub has_fraction: bool,
    /// Whether some cell is a boolean, a list, or text that is marked with an apostrophe.
    pub has_explicit_type: bool,
}

impl CellCounts {
    pub fn add(&mut self, cell: &Cell, text: &str) {
        match cell {
            Cell::Missing | Cell::Placeholder => {}
            Cell::Number(shape) => {
                self.numbers += 1;
                self.has_padded |= *shape == NumberShape::ZeroPadded;
                self.has_fraction |= matches!(
                    shape,
                    NumberShape::OnlyWithMark(_) | NumberShape::AmbiguousMark(_)
                );
            }
            Cell::Infinite => self.numbers += 1,
            Cell::BoolOrList(_) | Cell::ForcedText(_) => self.has_explicit_type = true,
            Cell::Word => {
                self.words += 1;
                if self.distinct_words.len() <= MAX_ERROR_CODES {
                    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
                    if !self.distinct_words.contains(&hash) {
                        self.distinct_words.push(hash);
                    }
                }
            }
        }
    }

    /// Whether the column holds text. In any other column, a word is an invalid cell.
    pub fn is_text(&self) -> bool {
        let has_padded_codes = self.has_padded && !self.has_fraction;
        let has_only_words = self.words > 0 && self.numbers == 0;
        let has_mostly_varied_words =
            self.words > self.numbers && self.distinct_words.len() > MAX_ERROR_CODES;
        has_padded_codes || has_only_words || has_mostly_varied_words
    }

    /// Whether all cells are empty, or spell a missing value.
    pub fn is_blank(&self) -> bool {
        self.numbers == 0 && self.words == 0 && !self.has_explicit_type
    }

    pub fn is_whole_numbers(&self) -> bool {
        self.numbers > 0 && self.words == 0 && !self.has_fraction && !self.has_explicit_type
    }
}

/// What the numbers of one column show about its decimal mark.
#[derive(Clone, Default)]
pub struct DecimalEvidence {
    /// How many cells are valid only with a decimal point, and how many only with a decimal comma.
    unambiguous: [u64; 2],
    /// A cell such as `1.234`, with its mark.
    ambiguous_example: Option<(Decimal, String)>,
    has_whole: bool,
}

impl DecimalEvidence {
    pub fn add(&mut self, cell: &Cell, text: &str) {
        match cell {
            Cell::Number(NumberShape::Whole) => self.has_whole = true,
            Cell::Number(NumberShape::OnlyWithMark(mark)) => self.unambiguous[*mark as usize] += 1,
            Cell::Number(NumberShape::AmbiguousMark(mark)) if self.ambiguous_example.is_none() => {
                self.ambiguous_example = Some((*mark, text.to_owned()))
            }
            _ => {}
        }
    }

    /// The decimal mark that most of the column's unambiguous cells have, if there are such cells.
    pub fn proven_mark(&self) -> Option<Decimal> {
        let [point, comma] = self.unambiguous;
        (point + comma > 0).then_some(if comma > point {
            Decimal::Comma
        } else {
            Decimal::Point
        })
    }

    /// Chooses the decimal mark for the column `name`. `proven_marks` are the marks that the file's
    /// columns show unambiguously.
    pub fn decide(
        &self,
        name: &str,
        proven_marks: &[Decimal],
        delimiter: Delimiter,
    ) -> Result<Decimal, BodyError> {
        if let Some(proven_mark) = self.proven_mark() {
            return Ok(proven_mark);
        }
        let Some((mark, example)) = &self.ambiguous_example else {
            return Ok(Decimal::Point);
        };
        let is_proven = [Decimal::Point, Decimal::Comma].map(|mark| proven_marks.contains(&mark));
        match (mark, is_proven, delimiter) {
            (_, [true, false], _) => Ok(Decimal::Point),
            (Decimal::Comma, [false, true], _)
            | (Decimal::Comma, [false, false], Delimiter::Semicolon) => Ok(Decimal::Comma),
            (Decimal::Point, [false, true], Delimiter::Semicolon) => Ok(Decimal::Comma),
            (Decimal::Point, [false, false], Delimiter::Comma) => Ok(Decimal::Point),
            // Next to `987`, `1.234` may well have a thousands separator, and tabs and bars say
            // nothing about the locale.
            (Decimal::Point, [false, false], Delimiter::Tab | Delimiter::Bar)
                if !self.has_whole =>
            {
                Ok(Decimal::Point)
            }
            _ => Err(BodyError::unclear(format!(
                "the mark of {} in the column {} may be a decimal or a thousands mark; give \
                 `decimal` as point or comma",
                quote(example),
                quote(name)
            ))),
        }
    }

    /// A note for the user if `decimal` was inferred from other columns or from the delimiter, and
    /// may be wrong.
    pub fn describe_guess(&self, decimal: Decimal, delimiter: Delimiter) -> Option<String> {
        let (mark, example) = self
            .ambiguous_example
            .as_ref()
            .filter(|_| self.proven_mark().is_none())?;
        let role = if *mark == decimal {
            "is a decimal mark"
        } else {
            "counts thousands"
        };
        let is_doubtful = *mark != decimal || (self.has_whole && delimiter != Delimiter::Comma);
        is_doubtful.then(|| format!("the mark of {} {role}", quote(example)))
    }
}
