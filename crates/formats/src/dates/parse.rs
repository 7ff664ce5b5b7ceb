//! Parses dates and times as people and loggers write them, without applying a zone or a date
//! order.

use jiff::civil::{Date, Time};

use super::tokens::{Token, take_if, tokenize};
use crate::options::DateOrder;

/// Month names in English, German, Dutch, French, Spanish, Italian and Portuguese. The first three
/// letters of a name are enough if they fit only one month.
const MONTHS: [&str; 12] = [
    "january januar jänner januari janvier enero gennaio janeiro",
    "february februar februari février fevrier febrero febbraio fevereiro",
    "march märz mrz maart mrt mars marzo março",
    "april avril abril aprile",
    "may mai mei mayo maggio maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august augustus août aout agosto",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
];
const FILLER_WORDS: &str =
    "t at of de um à uhr h st nd rd th 年 月 日 mo di mi do fr sa so ma wo vr za zo";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday montag dienstag \
    mittwoch donnerstag freitag samstag sonntag maandag dinsdag woensdag \
    donderdag vrijdag zaterdag zondag";

/// The date of a [`ParsedTime`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ParsedDate {
    Known(Date),
    /// Three numbers whose meaning depends on the [`DateOrder`].
    Ambiguous {
        parts: [i16; 3],
        is_dotted: bool,
    },
}

/// What follows the time of day.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TimeSuffix<'a> {
    None,
    /// Seconds east of UTC.
    Offset(i32),
    /// A zone's abbreviation or name, such as `CEST` or `Europe/Berlin`.
    Name(&'a str),
    /// The minutes of a `-01:00` that directly follows hours and minutes. It is either an offset or
    /// the end of a span.
    OffsetOrSpanEnd(i32),
    /// The end of a span, as in `13:05 - 13:20`.
    SpanEnd,
}

/// A date and time as it was written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ParsedTime<'a> {
    pub date: ParsedDate,
    pub time: Option<Time>,
    /// Whether the time was written as 24:00, which is midnight at the end of `date`.
    pub is_next_day: bool,
    pub suffix: TimeSuffix<'a>,
}

impl ParsedDate {
    pub fn in_order(self, order: DateOrder) -> Option<Date> {
        match (self, order) {
            (Self::Known(date), _) => Some(date),
            (
                Self::Ambiguous {
                    parts: [day, month, year],
                    ..
                },
                DateOrder::Dmy,
            )
            | (
                Self::Ambiguous {
                    parts: [month, day, year],
                    ..
                },
                DateOrder::Mdy,
            )
            | (
                Self::Ambiguous {
                    parts: [year, month, day],
                    ..
                },
                DateOrder::Ymd,
            ) => date(year, month, day),
        }
    }
}

fn date(year: i16, month: i16, day: i16) -> Option<Date> {
    let century = match year {
        0..=68 => 2000,
        69..=99 => 1900,
        _ => 0,
    };
    Date::new(century + year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// Parses a date with an optional time of day and zone. `None` if the text is not a date.
pub fn date_time(text: &str) -> Option<ParsedTime<'_>> {
    parse_iso(text.as_bytes()).or_else(|| parse_free_form(text))
}

/// Whether the text is a time of day without a date.
pub fn is_clock(text: &str) -> bool {
    text.contains(':')
        && date_time(text).is_none()
        && date_time(&format!("2000-01-01 {text}")).is_some()
}

/// A fast path for ISO 8601 with seconds, which is the commonest spelling.
fn parse_iso(text: &[u8]) -> Option<ParsedTime<'static>> {
    let two_digits = |tens: u8, ones: u8| {
        (tens.is_ascii_digit() && ones.is_ascii_digit())
            .then(|| ((tens - b'0') * 10 + ones - b'0') as i8)
    };
    let [
        y1,
        y2,
        y3,
        y4,
        b'-',
        m1,
        m2,
        b'-',
        d1,
        d2,
        b'T' | b' ',
        ref clock @ ..,
    ] = *text
    else {
        return None;
    };
    let [h1, h2, b':', n1, n2, b':', s1, s2, ref rest @ ..] = *clock else {
        return None;
    };
    let digits = rest.strip_prefix(b".").map_or(0, |rest| {
        rest.iter().take_while(|byte| byte.is_ascii_digit()).count()
    });
    let (fraction, rest) = if digits == 0 {
        (&[][..], rest)
    } else {
        rest[1..].split_at(digits)
    };
    let suffix = match *rest {
        [] => TimeSuffix::None,
        [b'Z'] => TimeSuffix::Offset(0),
        [
            sign @ (b'+' | b'-'),
            hour_tens,
            hour_ones,
            b':',
            minute_tens,
            minute_ones,
        ] => offset(
            sign == b'-',
            two_digits(hour_tens, hour_ones)?.into(),
            two_digits(minute_tens, minute_ones)?.into(),
        )?,
        _ => return None,
    };
    let date = Date::new(
        i16::from(two_digits(y1, y2)?) * 100 + i16::from(two_digits(y3, y4)?),
        two_digits(m1, m2)?,
        two_digits(d1, d2)?,
    );
    let time = Time::new(
        two_digits(h1, h2)?,
        two_digits(n1, n2)?,
        two_digits(s1, s2)?,
        nanoseconds(fraction),
    );
    Some(ParsedTime {
        date: ParsedDate::Known(date.ok()?),
        time: Some(time.ok()?),
        is_next_day: false,
        suffix,
    })
}

fn nanoseconds(digits: &[u8]) -> i32 {
    if digits.is_empty() {
        return 0;
    }
    (0..9).fold(0, |sum, index| {
        sum * 10 + digits.get(index).map_or(0, |digit| i32::from(digit - b'0'))
    })
}

fn offset(is_west: bool, hours: i32, minutes: i32) -> Option<TimeSuffix<'static>> {
    let sign = if is_west { -1 } else { 1 };
    (hours <= 15 && minutes < 60).then(|| TimeSuffix::Offset(sign * (hours * 3_600 + minutes * 60)))
}

/// If the text may be a span of time, as meters write them, returns the start of the span and the
/// kind of its end.
fn split_span(text: &str) -> Option<(&str, TimeSuffix<'_>)> {
    let spaced = [" - ", " – "]
        .iter()
        .flat_map(|dash| text.match_indices(dash))
        .map(|(index, _)| text.split_at(index));
    if let Some((start, _)) = spaced
        .into_iter()
        .find(|(start, end)| start.contains(':') && end.contains(':'))
    {
        return Some((start, TimeSuffix::SpanEnd));
    }
    let (start, end) = text.rsplit_once('-')?;
    let minutes = |clock: &str| {
        let (hours, minutes) = clock.split_once(':')?;
        Some(i32::from(hours.parse::<u8>().ok()?) * 60 + i32::from(minutes.parse::<u8>().ok()?))
    };
    minutes(start.rsplit_once(' ')?.1)
        .and(minutes(end))
        .map(|end| (start, TimeSuffix::OffsetOrSpanEnd(end)))
}

/// Splits off a zone's name in brackets, as RFC 9557 and JavaScript write it, or a last word such
/// as `Europe/Berlin`.
fn split_trailing_zone(text: &str) -> Option<(&str, TimeSuffix<'_>)> {
    if let Some((time, rest)) = text.split_once(['[', '(']) {
        return Some((time, TimeSuffix::Name(rest.strip_suffix([']', ')'])?)));
    }
    match text.rsplit_once(' ') {
        Some((time, zone)) if zone.contains('/') && !zone.contains(char::is_numeric) => {
            Some((time, TimeSuffix::Name(zone)))
        }
        _ => Some((text, TimeSuffix::None)),
    }
}

fn parse_free_form(text: &str) -> Option<ParsedTime<'_>> {
    if text.len() > 96 || !text.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    if let Some((start, suffix)) = split_span(text) {
        return parse_free_form(start).map(|start| {
            if start.suffix == TimeSuffix::None {
                ParsedTime { suffix, ..start }
            } else {
                start
            }
        });
    }
    let (text, trailing_zone) = split_trailing_zone(text)?;
    let mut tokens = tokenize(text)?;
    let (clock, suffix) = match clock_start(&tokens) {
        Some(start) => {
            let clock = take_clock(&mut tokens, start)?;
            (Some(clock), take_suffix(&mut tokens, start)?)
        }
        None => (None, TimeSuffix::None),
    };
    Some(ParsedTime {
        date: parse_date(&tokens)?,
        time: clock.map(|(time, _)| time),
        is_next_day: clock.is_some_and(|(_, is_next_day)| is_next_day),
        suffix: if suffix == TimeSuffix::None {
            trailing_zone
        } else {
            suffix
        },
    })
}

/// The index of the token that holds the hour.
fn clock_start(tokens: &[Token]) -> Option<usize> {
    let is_hour = |index: usize| tokens[index].is_digits() && tokens[index].text.len() <= 2;
    let hours_before_last = || (0..tokens.len().saturating_sub(1)).filter(|index| is_hour(*index));
    // The first colon of `13/Jan/17:01:00` belongs to the date.
    let before_colon = hours_before_last()
        .find(|index| tokens[index + 1].separator == ':' && tokens[*index].separator != '/');
    let after_date = || {
        (0..tokens.len())
            .filter(|index| tokens[*index].is_digits())
            .nth(3)
            .filter(|index| is_hour(*index))
    };
    let before_am_pm = || {
        hours_before_last().find(|index| tokens[index + 1].is("am") || tokens[index + 1].is("pm"))
    };
    before_colon.or_else(after_date).or_else(before_am_pm)
}

/// Removes the time of day that starts at `index` from the tokens. Returns that time, and whether
/// it was written as 24:00.
fn take_clock(tokens: &mut Vec<Token>, index: usize) -> Option<(Time, bool)> {
    let mut hour = tokens.remove(index).number()?;
    let is_pair = |token: &Token| token.is_digits() && token.text.len() == 2;
    // French writes `09h30`.
    let has_h = tokens.get(index + 1).is_some_and(is_pair)
        && take_if(tokens, index, |token| token.is("h")).is_some();
    let minute = take_if(tokens, index, |token| {
        is_pair(token) && (has_h || ":.-_".contains(token.separator))
    });
    let second = take_if(tokens, index, |token| {
        is_pair(token) && minute.is_some_and(|minute| minute.separator == token.separator)
    });
    let is_fraction = |token: &Token| {
        ".,".contains(token.separator) || (token.separator == ':' && token.text.len() == 3)
    };
    let fraction = take_if(tokens, index, |token| {
        second.is_some() && token.is_digits() && is_fraction(token)
    });
    if let Some(am_pm) = take_if(tokens, index, |token| {
        ["am", "pm", "a", "p"].iter().any(|word| token.is(word))
    }) {
        take_if(tokens, index, |token| token.is("m"));
        let is_pm = am_pm.text.starts_with(['p', 'P']);
        hour = if hour <= 12 {
            hour % 12 + 12 * i16::from(is_pm)
        } else {
            is_pm.then_some(hour)?
        };
    }
    let number_or_zero =
        |token: Option<Token>| token.and_then(|token| token.number()).unwrap_or(0) as i8;
    let minute = number_or_zero(minute);
    let second = number_or_zero(second);
    let nanos = nanoseconds(fraction.map_or(&[], |token| token.text.as_bytes()));
    let is_next_day = (hour, minute, second, nanos) == (24, 0, 0, 0);
    Some((
        Time::new(
            if is_next_day { 0 } else { hour as i8 },
            minute,
            second,
            nanos,
        )
        .ok()?,
        is_next_day,
    ))
}

/// Removes the zone or the offset that starts at `index` from the tokens. `None` if the offset is
/// invalid.
fn take_suffix<'a>(tokens: &mut Vec<Token<'a>>, index: usize) -> Option<TimeSuffix<'a>> {
    let is_zone = |token: &Token| {
        let is_capitals =
            token.text.len() <= 5 && token.text.bytes().all(|byte| byte.is_ascii_uppercase());
        token.is("z")
            || token.is("utc")
            || (is_capitals && token.text.len() > 2 && month(token.text).is_none())
    };
    let name = take_if(tokens, index, is_zone);
    let is_utc = name.is_none_or(|name| ["z", "utc", "gmt"].iter().any(|word| name.is(word)));
    let Some(offset_token) = take_if(tokens, index, |token| {
        token.is_digits() && "+-".contains(token.separator) && is_utc
    }) else {
        return Some(name.map_or(TimeSuffix::None, |name| {
            if is_utc {
                TimeSuffix::Offset(0)
            } else {
                TimeSuffix::Name(name.text)
            }
        }));
    };
    let number = i32::from(offset_token.number()?);
    let minutes = take_if(tokens, index, |token| token.separator == ':')
        .map_or(Some(0), |token| token.number())?;
    // Go writes the zone's name after its offset.
    take_if(tokens, index, is_zone);
    let (hours, minutes) = if offset_token.text.len() > 2 {
        (number / 100, number % 100)
    } else {
        (number, minutes.into())
    };
    offset(offset_token.separator == '-', hours, minutes)
}

/// The offset in seconds east of UTC at the start of a text such as `GMT-08:00` or `UTC+1`. The
/// rest of the text is ignored.
pub fn leading_offset(text: &str) -> Option<i32> {
    let end = text
        .get(3..)?
        .find(|c: char| !c.is_ascii_digit() && !" +-:".contains(c))
        .map_or(text.len(), |index| index + 3);
    let compact = text[..end]
        .trim_end_matches([' ', '-', ':'])
        .replace(' ', "");
    match take_suffix(&mut tokenize(&compact)?, 0)? {
        TimeSuffix::Offset(seconds) => Some(seconds),
        _ => None,
    }
}

fn starts_a_word(words: &str, start: &str) -> bool {
    start.chars().count() >= 3 && words.split(' ').any(|word| word.starts_with(start))
}

fn month(word: &str) -> Option<i16> {
    let word = word.to_lowercase();
    let mut found = (1..)
        .zip(MONTHS)
        .filter(|(_, names)| starts_a_word(names, &word));
    found
        .next()
        .filter(|_| found.next().is_none())
        .map(|(month, _)| month)
}

/// Interprets the tokens that remain once the time of day and the zone have been taken out.
fn parse_date(tokens: &[Token]) -> Option<ParsedDate> {
    let mut named_month = None;
    for word in tokens
        .iter()
        .filter(|token| !token.is_digits())
        .map(|token| token.text.to_lowercase())
    {
        let is_filler =
            FILLER_WORDS.split(' ').any(|filler| filler == word) || starts_a_word(WEEKDAYS, &word);
        if !is_filler && named_month.replace(month(&word)?).is_some() {
            return None;
        }
    }
    let mut numbers = tokens.iter().filter(|token| token.is_digits());
    let parts = [numbers.next(), numbers.next(), numbers.next()];
    if numbers.next().is_some() {
        return None;
    }
    let digit_counts = parts.map(|token| token.map_or(0, |token| token.text.len()));
    let [first, second, third] = parts.map(|token| token.and_then(Token::number).unwrap_or(0));
    let separator = parts[1].map(|token| token.separator);
    let known = match (named_month, digit_counts) {
        (Some(month), [4, 0, 0]) => date(first, month, 1),
        (Some(month), [4, 1..=2, 0]) => date(first, month, second),
        (Some(month), [1..=2, 2 | 4, 0]) => date(second, month, first),
        (None, [4, 2, 0]) if separator == Some('-') => date(first, second, 1),
        (None, [4, 1..=2, 1..=2]) if first >= 1000 => date(first, second, third),
        (None, [1..=2, 1..=2, 2 | 4]) => {
            let ambiguous = ParsedDate::Ambiguous {
                parts: [first, second, third],
                is_dotted: separator == Some('.'),
            };
            let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
            return orders
                .iter()
                .any(|order| ambiguous.in_order(*order).is_some())
                .then_some(ambiguous);
        }
        _ => None,
    };
    known.map(ParsedDate::Known)
}
