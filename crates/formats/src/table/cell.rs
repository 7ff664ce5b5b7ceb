//! What the text of one cell can stand for.

use series::{Number, NumberError, Value};

use crate::options::Decimal;

const NO_VALUE: [&str; 11] = ["na", "n/a", "#n/a", "#na", "<na>", "n.a.", "nan", "-nan", "null", "\\n", "nat"];
/// Among other words, these are words too.
const NO_NUMBER: [&str; 11] =
    ["none", "nil", "missing", "unknown", "unavailable", "undefined", "-", "--", "---", "–", "?"];
const THOUSANDS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Whole,
    /// A whole number with a leading zero, which may be a code.
    Padded,
    /// A number only with this decimal mark.
    Only(Decimal),
    /// `1.234` or `1,234`: this mark may be either.
    Either(Decimal),
}

#[derive(Debug, PartialEq)]
pub enum Cell<'a> {
    Missing,
    NoNumber,
    Number(Shape),
    Infinite,
    /// A boolean or a list.
    Other(Value),
    /// What follows an apostrophe, as in a spreadsheet.
    Marked(&'a str),
    Word,
}

pub fn classify(text: &str) -> Cell<'_> {
    if let Some(shape) = shape(text) {
        return Cell::Number(shape);
    }
    let is_any = |words: &[&str], text: &str| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    match text.as_bytes().first() {
        None => Cell::Missing,
        Some(b'\'') => Cell::Marked(&text[1..]),
        Some(b'[') => list(text).map_or(Cell::Word, Cell::Other),
        _ if is_any(&NO_VALUE, text) => Cell::Missing,
        _ if is_any(&NO_NUMBER, text) => Cell::NoNumber,
        _ if is_any(&["true", "false"], text) => Cell::Other(Value::Bool(text.len() == 4)),
        _ if is_any(&["inf", "infinity", "∞"], unsigned(text).1) => Cell::Infinite,
        _ => Cell::Word,
    }
}

/// Whether a spelling of a missing value is also an ordinary word or code, as `NA` is for North America.
pub fn is_also_a_word(text: &str) -> bool {
    text.eq_ignore_ascii_case("na") || ["Nan", "NAN", "Nat", "NAT", "nat", "Null"].contains(&text)
}

/// A name, without the apostrophe that may mark it as text.
pub fn unmarked(text: &str) -> &str {
    text.strip_prefix('\'').unwrap_or(text)
}

/// As [`classify`] would say, without the cost of reading a list.
pub fn is_number(text: &str) -> bool {
    shape(text).is_some()
}

/// Whether it says that a number is missing.
pub fn is_no_number(text: &str) -> bool {
    !text.starts_with('[') && matches!(classify(text), Cell::Missing | Cell::NoNumber)
}

fn list(text: &str) -> Option<Value> {
    crate::json::exact(serde_json::from_str(text).ok()?).ok()
}

fn unsigned(text: &str) -> (bool, &str) {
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

fn simple(body: &str) -> Option<SimpleNumber> {
    let mut mantissa = 0_u64;
    let mut mark = None;
    for (digits_before, byte) in body.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa.wrapping_mul(10).wrapping_add((byte - b'0').into()),
            b'.' if mark.is_none() => mark = Some(Mark { kind: Decimal::Point, digits_before }),
            b',' if mark.is_none() => mark = Some(Mark { kind: Decimal::Comma, digits_before }),
            _ => return None,
        }
    }
    let digits = body.len() - usize::from(mark.is_some());
    (digits > 0).then_some(SimpleNumber { mantissa, digits, mark })
}

impl SimpleNumber {
    fn shape(&self, has_leading_zero: bool) -> Shape {
        let Some(mark) = self.mark else {
            return if self.digits > 1 && has_leading_zero { Shape::Padded } else { Shape::Whole };
        };
        let may_separate_thousands =
            (1..=3).contains(&mark.digits_before) && self.digits - mark.digits_before == 3 && !has_leading_zero;
        if may_separate_thousands { Shape::Either(mark.kind) } else { Shape::Only(mark.kind) }
    }
}

/// `None` if the text is not a number.
fn shape(text: &str) -> Option<Shape> {
    let (_, body) = unsigned(text);
    if let Some(number) = simple(body) {
        return Some(number.shape(body.starts_with('0')));
    }
    if !body.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        return None;
    }
    match (plain(body, Decimal::Point), plain(body, Decimal::Comma)) {
        (Some(_), Some(_)) => Some(Shape::Whole),
        (Some(_), None) => Some(Shape::Only(Decimal::Point)),
        (None, Some(_)) => Some(Shape::Only(Decimal::Comma)),
        (None, None) => None,
    }
}

/// With a point, and no thousands marks.
fn plain(body: &str, decimal: Decimal) -> Option<String> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (mantissa, exponent) = body.split_once(['e', 'E']).unwrap_or((body, "0"));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let groups: Vec<_> = whole.split(|c| c == other || THOUSANDS.contains(&c)).collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !whole.starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3)
        && mantissa.len() == body.len();
    let whole = groups.concat();
    let size = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    let is_number = (groups.len() == 1 || is_grouped)
        && [&whole, fraction, size].into_iter().all(is_digits)
        && whole.len() + fraction.len() > 0
        && !size.is_empty();
    is_number.then(|| format!("{whole}.{fraction}e{exponent}"))
}

/// The number, if it is written as nearly all are. Up to 15 digits, one division rounds correctly.
pub fn short_number(text: &str, decimal: Decimal) -> Option<Number> {
    const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let (negative, body) = unsigned(text);
    let SimpleNumber { mantissa, digits, mark } = simple(body).filter(|number| number.digits < POWERS.len())?;
    let value = if negative { -(mantissa as i64) } else { mantissa as i64 };
    let Some(mark) = mark else { return Some(Number::Int(value.into())) };
    if mark.kind != decimal {
        return None;
    }
    let value = value as f64 / POWERS[digits - mark.digits_before];
    Some(if value as i64 as f64 == value { Number::Int((value as i64).into()) } else { Number::Float(value) })
}

pub fn number(text: &str, decimal: Decimal) -> Result<Number, NumberError> {
    if let Some(number) = short_number(text, decimal) {
        return Ok(number);
    }
    let (negative, body) = unsigned(text);
    format!("{}{}", if negative { "-" } else { "" }, plain(body, decimal).ok_or(NumberError::Syntax)?).parse()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_way_gives_the_same_numbers() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut text: String = (0..random.usize(2..=15)).map(|_| random.digit(10)).collect();
            text.insert(random.usize(1..text.len()), '.');
            text.insert_str(0, if random.bool() { "-" } else { "" });
            assert_eq!(short_number(&text, Decimal::Point), text.parse().ok(), "{text}");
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
            assert_eq!(number(text, decimal).ok().map(|number| number.to_string()).as_deref(), expected, "{text}");
        }
    }
}
