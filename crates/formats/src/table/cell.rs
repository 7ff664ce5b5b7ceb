//! Classifies and parses the text of one cell.

use series::{Number, NumberError, Value};

use crate::options::Decimal;

/// Spellings of a missing value, in lower case.
const MISSING_WORDS: [&str; 11] = [
    "na", "n/a", "#n/a", "#na", "<na>", "n.a.", "nan", "-nan", "null", "\\n", "nat",
];
/// These mean a missing value in a column of numbers, and are ordinary text in a column of text.
const PLACEHOLDER_WORDS: [&str; 11] = [
    "none",
    "nil",
    "missing",
    "unknown",
    "unavailable",
    "undefined",
    "-",
    "--",
    "---",
    "–",
    "?",
];
const THOUSANDS_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

/// How a number is written, which is evidence for its column's type and decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NumberShape {
    Whole,
    /// A whole number with a leading zero, which may be a code.
    ZeroPadded,
    /// A valid number only if this is the decimal mark.
    OnlyWithMark(Decimal),
    /// `1.234` or `1,234`, where the mark may be a decimal mark or a thousands separator.
    AmbiguousMark(Decimal),
}

/// What a cell's text looks like, before the type of its column is taken into account.
#[derive(Debug, PartialEq)]
pub enum Cell<'a> {
    Missing,
    /// One of the [`PLACEHOLDER_WORDS`].
    Placeholder,
    Number(NumberShape),
    Infinite,
    /// `true`, `false` or a JSON list.
    BoolOrList(Value),
    /// The text after a leading apostrophe, which marks a cell as text in spreadsheets.
    ForcedText(&'a str),
    Word,
}

pub fn classify(text: &str) -> Cell<'_> {
    if let Some(shape) = shape(text) {
        return Cell::Number(shape);
    }
    let is_any =
        |words: &[&str], text: &str| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match text.as_bytes().first() {
        None => Cell::Missing,
        Some(b'\'') => Cell::ForcedText(&text[1..]),
        Some(b'[') => parse_list(text).map_or(Cell::Word, Cell::BoolOrList),
        _ if is_any(&MISSING_WORDS, text) => Cell::Missing,
        _ if is_any(&PLACEHOLDER_WORDS, text) => Cell::Placeholder,
        _ if is_any(&["true", "false"], text) => Cell::BoolOrList(Value::Bool(text.len() == 4)),
        _ if is_any(&["inf", "infinity", "∞"], split_sign(text).1) => Cell::Infinite,
        _ => Cell::Word,
    }
}

/// Whether a spelling of a missing value is also an ordinary word or code, as `NA` is for North
/// America.
pub fn is_also_ordinary_word(text: &str) -> bool {
    text.eq_ignore_ascii_case("na") || ["Nan", "NAN", "Nat", "NAT", "nat", "Null"].contains(&text)
}

/// A name, without the apostrophe that may mark it as text.
pub fn strip_apostrophe(text: &str) -> &str {
    text.strip_prefix('\'').unwrap_or(text)
}

/// Whether [`classify`] would return a number. This check avoids the cost of parsing a list.
pub fn is_number(text: &str) -> bool {
    shape(text).is_some()
}

/// Whether the text stands for a missing number, as `NaN` and `unknown` do.
pub fn is_missing_number(text: &str) -> bool {
    !text.starts_with('[') && matches!(classify(text), Cell::Missing | Cell::Placeholder)
}

fn parse_list(text: &str) -> Option<Value> {
    crate::json::parse_exact(serde_json::from_str(text).ok()?).ok()
}

/// Returns whether the number is negative, and its text without the sign. The Unicode minus sign
/// counts too.
fn split_sign(text: &str) -> (bool, &str) {
    match text.as_bytes() {
        [b'-', ..] => (true, &text[1..]),
        [b'+', ..] => (false, &text[1..]),
        [0xe2, 0x88, 0x92, ..] => (true, &text[3..]),
        _ => (false, text),
    }
}

/// A point or a comma in a number.
#[derive(Clone, Copy)]
struct Mark {
    kind: Decimal,
    digits_before: usize,
}

/// A number that consists of digits and at most one mark.
struct SimpleNumber {
    /// All digits as one integer. It wraps around if there are too many.
    mantissa: u64,
    digits: usize,
    mark: Option<Mark>,
}

fn parse_simple(unsigned: &str) -> Option<SimpleNumber> {
    let mut mantissa = 0_u64;
    let mut mark = None;
    for (digits_before, byte) in unsigned.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa.wrapping_mul(10).wrapping_add((byte - b'0').into()),
            b'.' if mark.is_none() => {
                mark = Some(Mark {
                    kind: Decimal::Point,
                    digits_before,
                })
            }
            b',' if mark.is_none() => {
                mark = Some(Mark {
                    kind: Decimal::Comma,
                    digits_before,
                })
            }
            _ => return None,
        }
    }
    let digits = unsigned.len() - usize::from(mark.is_some());
    (digits > 0).then_some(SimpleNumber {
        mantissa,
        digits,
        mark,
    })
}

impl SimpleNumber {
    fn shape(&self, has_leading_zero: bool) -> NumberShape {
        let Some(mark) = self.mark else {
            return if self.digits > 1 && has_leading_zero {
                NumberShape::ZeroPadded
            } else {
                NumberShape::Whole
            };
        };
        let may_separate_thousands = (1..=3).contains(&mark.digits_before)
            && self.digits - mark.digits_before == 3
            && !has_leading_zero;
        if may_separate_thousands {
            NumberShape::AmbiguousMark(mark.kind)
        } else {
            NumberShape::OnlyWithMark(mark.kind)
        }
    }
}

/// `None` if the text is not a number.
fn shape(text: &str) -> Option<NumberShape> {
    let (_, unsigned) = split_sign(text);
    if let Some(number) = parse_simple(unsigned) {
        return Some(number.shape(unsigned.starts_with('0')));
    }
    if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        return None;
    }
    match (
        normalize_number(unsigned, Decimal::Point),
        normalize_number(unsigned, Decimal::Comma),
    ) {
        (Some(_), Some(_)) => Some(NumberShape::Whole),
        (Some(_), None) => Some(NumberShape::OnlyWithMark(Decimal::Point)),
        (None, Some(_)) => Some(NumberShape::OnlyWithMark(Decimal::Comma)),
        (None, None) => None,
    }
}

/// Rewrites an unsigned number with a decimal point and without thousands separators. `None` if it
/// is not a number with this decimal mark.
fn normalize_number(unsigned: &str, decimal: Decimal) -> Option<String> {
    let (mark, other) = if decimal == Decimal::Point {
        ('.', ',')
    } else {
        (',', '.')
    };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let groups: Vec<_> = whole
        .split(|c| c == other || THOUSANDS_SEPARATORS.contains(&c))
        .collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !whole.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3)
        && mantissa.len() == unsigned.len();
    let whole = groups.concat();
    let exponent_digits = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let is_number = (groups.len() == 1 || is_grouped)
        && [&whole, fraction, exponent_digits]
            .into_iter()
            .all(is_digits)
        && whole.len() + fraction.len() > 0
        && !exponent_digits.is_empty();
    is_number.then(|| format!("{whole}.{fraction}e{exponent}"))
}

/// A fast path for numbers with at most 15 digits, no exponent and no thousands separators. For
/// those numbers a single division rounds correctly.
pub fn parse_short_number(text: &str, decimal: Decimal) -> Option<Number> {
    const POWERS_OF_TEN: [f64; 16] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
    ];
    let (negative, unsigned) = split_sign(text);
    let SimpleNumber {
        mantissa,
        digits,
        mark,
    } = parse_simple(unsigned).filter(|number| number.digits < POWERS_OF_TEN.len())?;
    let value = if negative {
        -(mantissa as i64)
    } else {
        mantissa as i64
    };
    let Some(mark) = mark else {
        return Some(Number::Int(value.into()));
    };
    if mark.kind != decimal {
        return None;
    }
    let value = value as f64 / POWERS_OF_TEN[digits - mark.digits_before];
    Some(if value as i64 as f64 == value {
        Number::Int((value as i64).into())
    } else {
        Number::Float(value)
    })
}

pub fn parse_number(text: &str, decimal: Decimal) -> Result<Number, NumberError> {
    if let Some(number) = parse_short_number(text, decimal) {
        return Ok(number);
    }
    let (negative, unsigned) = split_sign(text);
    format!(
        "{}{}",
        if negative { "-" } else { "" },
        normalize_number(unsigned, decimal).ok_or(NumberError::Syntax)?
    )
    .parse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_gives_the_same_numbers_as_the_parser() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut text: String = (0..random.usize(2..=15))
                .map(|_| random.digit(10))
                .collect();
            text.insert(random.usize(1..text.len()), '.');
            text.insert_str(0, if random.bool() { "-" } else { "" });
            assert_eq!(
                parse_short_number(&text, Decimal::Point),
                text.parse().ok(),
                "{text}"
            );
        }
    }

    #[test]
    fn thousands_marks_stand_between_groups_of_three() {
        for (text, decimal, expected) in [
            ("1.708,90200", Decimal::Comma, Some("1708.902")),
            ("−1 234,5", Decimal::Comma, Some("-1234.5")),
            ("1'234'567.25", Decimal::Point, Some("1234567.25")),
            ("1,5E+03", Decimal::Comma, Some("1500")),
            ("18,5", Decimal::Point, None),
            ("0.123", Decimal::Comma, None),
            ("1e", Decimal::Point, None),
        ] {
            assert_eq!(
                parse_number(text, decimal)
                    .ok()
                    .map(|number| number.to_string())
                    .as_deref(),
                expected,
                "{text}"
            );
        }
    }
}
