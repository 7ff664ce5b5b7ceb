//! Scans keywords, names and literals.
//!
//! There is no token stream: the parser asks for the token that it expects, because `/` can be a
//! division or the start of a regular expression.

use regex_lite::RegexBuilder;
use series::{Value, quote};

use crate::syntax::{Expr, Nanos, Pattern, SECOND};

/// A parsed value, or a syntax error's message for the user.
pub type Parsed<T> = Result<T, String>;

/// Keywords that must be quoted to be used as names.
const RESERVED: [&str; 16] = [
    "and", "as", "by", "from", "group", "into", "limit", "offset", "on", "or", "order", "select",
    "slimit", "soffset", "where", "with",
];
/// Duration units. `ms` must come before `m`. Grafana sends `y`, though InfluxDB has no such unit.
const UNITS: [(&str, Nanos); 10] = [
    ("ns", 1),
    ("u", 1_000),
    ("µ", 1_000),
    ("ms", 1_000_000),
    ("s", SECOND),
    ("m", 60 * SECOND),
    ("h", 3_600 * SECOND),
    ("d", 86_400 * SECOND),
    ("w", 7 * 86_400 * SECOND),
    ("y", 365 * 86_400 * SECOND),
];
/// Size limits for compiling a regular expression, tried in ascending order. Grafana makes a large
/// expression from a template variable with thousands of values.
const TINY_PATTERN_BYTES: usize = 2 << 10;
const SMALL_PATTERN_BYTES: usize = 32 << 10;
const LARGE_PATTERN_BYTES: usize = 2 << 20;
/// The memory that matching takes grows with the number of capture groups.
const MAX_GROUPS: usize = 16;
const MAX_PATTERNS: usize = 256;
const MAX_LARGE_PATTERNS: usize = 4;

/// A position in the text of a query.
pub struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
    pattern_count: usize,
    large_pattern_count: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            rest: text,
            pattern_count: 0,
            large_pattern_count: 0,
        }
    }

    /// Skips whitespace and comments, and returns the remaining text.
    pub fn peek(&mut self) -> &'a str {
        loop {
            self.rest = self.rest.trim_start();
            let comment = [("--", "\n"), ("/*", "*/")]
                .into_iter()
                .find(|(start, _)| self.rest.starts_with(start));
            let Some((_, end)) = comment else {
                return self.rest;
            };
            self.rest = self.rest[2..]
                .split_once(end)
                .map_or("", |(_, after)| after);
        }
    }

    /// Returns a syntax error at the current position, worded as InfluxDB's.
    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let found = self
            .peek()
            .split_whitespace()
            .next()
            .map_or("the end".to_owned(), quote);
        let before = &self.text[..self.text.len() - self.rest.len()];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        let line = before.matches('\n').count() + 1;
        Err(format!(
            "found {found}, expected {what} at line {line}, char {column}"
        ))
    }

    /// Consumes `symbol` if it comes next, and returns whether it did.
    pub fn take_symbol(&mut self, symbol: &str) -> bool {
        self.peek()
            .strip_prefix(symbol)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub fn expect_symbol(&mut self, symbol: &str) -> Parsed<()> {
        if self.take_symbol(symbol) {
            Ok(())
        } else {
            self.expected(symbol)
        }
    }

    /// The letters, digits and underscores that come next.
    pub fn peek_word(&mut self) -> &'a str {
        let rest = self.peek();
        let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_');
        &rest[..end.unwrap_or(rest.len())]
    }

    /// Consumes the space-separated `keywords` in any letter case, and returns whether it did.
    /// Consumes nothing unless all of them match.
    pub fn take_keywords(&mut self, keywords: &str) -> bool {
        let start = self.rest;
        for word in keywords.split(' ') {
            if !self.peek_word().eq_ignore_ascii_case(word) {
                self.rest = start;
                return false;
            }
            self.rest = &self.rest[word.len()..];
        }
        true
    }

    pub fn expect_keywords(&mut self, keywords: &str) -> Parsed<()> {
        if self.take_keywords(keywords) {
            Ok(())
        } else {
            self.expected(keywords)
        }
    }

    /// Consumes a name, either bare or in double quotes.
    pub fn identifier(&mut self) -> Parsed<String> {
        if let Some(quoted) = self.quoted('"')? {
            return Ok(quoted);
        }
        let word = self.peek_word();
        if word.chars().next().is_none_or(char::is_numeric)
            || RESERVED.contains(&word.to_ascii_lowercase().as_str())
        {
            return self.expected("a name");
        }
        self.rest = &self.rest[word.len()..];
        Ok(word.to_owned())
    }

    /// Consumes and unescapes the text between two `delimiter`s, if such text comes next.
    ///
    /// An unknown escape keeps its backslash, which a regular expression such as `/\d/` needs.
    pub fn quoted(&mut self, delimiter: char) -> Parsed<Option<String>> {
        let Some(inner) = self.peek().strip_prefix(delimiter) else {
            return Ok(None);
        };
        let is_regex = delimiter == '/';
        let mut text = String::new();
        let mut chars = inner.chars();
        while let Some(c) = chars.next() {
            if c == delimiter {
                self.rest = chars.as_str();
                return Ok(Some(text));
            }
            let escaped = if c == '\\' { chars.next() } else { None };
            match escaped {
                None => text.push(c),
                Some(next) if next == delimiter => text.push(next),
                Some(next @ ('\\' | '"' | '\'')) if !is_regex => text.push(next),
                Some('n') if !is_regex => text.push('\n'),
                Some(next) => text.extend([c, next]),
            }
        }
        self.expected(&format!("a closing {delimiter}"))
    }

    /// Consumes and compiles a regular expression between slashes, if one comes next.
    pub fn pattern(&mut self) -> Parsed<Option<Pattern>> {
        let Some(text) = self.quoted('/')? else {
            return Ok(None);
        };
        let build = |size| {
            RegexBuilder::new(&text)
                .size_limit(size)
                .build()
                .map(|regex| (regex, size))
        };
        let built = build(TINY_PATTERN_BYTES)
            .or_else(|_| build(SMALL_PATTERN_BYTES))
            .or_else(|_| build(LARGE_PATTERN_BYTES));
        let refusal = |cause| {
            format!(
                "the regular expression {} is refused: {cause}",
                quote(&text)
            )
        };
        let (regex, size) = built.map_err(|cause| refusal(cause.to_string()))?;
        if regex.captures_len() > MAX_GROUPS + 1 {
            return Err(refusal(format!(
                "it has over {MAX_GROUPS} groups that capture; write `(?:` for `(`"
            )));
        }
        let is_large = size > SMALL_PATTERN_BYTES;
        self.pattern_count += 1;
        self.large_pattern_count += usize::from(is_large);
        if self.pattern_count > MAX_PATTERNS || self.large_pattern_count > MAX_LARGE_PATTERNS {
            return Err(format!(
                "a query has at most {MAX_PATTERNS} regular expressions, and {MAX_LARGE_PATTERNS} large ones"
            ));
        }
        Ok(Some(Pattern {
            regex,
            is_large,
            size,
        }))
    }

    /// Consumes a number, or a duration such as `1h30m`, if one comes next.
    pub fn number_or_duration(&mut self) -> Parsed<Option<Expr>> {
        let rest = self.peek();
        if !rest
            .trim_start_matches('.')
            .starts_with(|c: char| c.is_ascii_digit())
        {
            return Ok(None);
        }
        let mut length = rest
            .find(|c: char| !c.is_alphanumeric() && c != '.')
            .unwrap_or(rest.len());
        let has_signed_exponent =
            rest[..length].ends_with(['e', 'E']) && rest[length..].starts_with(['+', '-']);
        if has_signed_exponent {
            length += 1 + leading_digits(&rest[length + 1..]);
        }
        let number = rest[..length]
            .parse()
            .ok()
            .map(|number| Expr::Constant(Value::Number(number)));
        let Some(literal) = number.or_else(|| parse_duration(&rest[..length]).map(Expr::Duration))
        else {
            return self.expected("a number, or a duration in ns, u, ms, s, m, h, d or w");
        };
        self.rest = &rest[length..];
        Ok(Some(literal))
    }
}

fn parse_duration(mut text: &str) -> Option<Nanos> {
    let mut total: Nanos = 0;
    while !text.is_empty() {
        let (count, rest) = text.split_at(leading_digits(text));
        let (suffix, unit) = UNITS
            .into_iter()
            .find(|(suffix, _)| rest.starts_with(suffix))?;
        total = total.checked_add(Nanos::from(count.parse::<i64>().ok()?) * unit)?;
        text = &rest[suffix.len()..];
    }
    // InfluxDB has the same limit. It also keeps sums of durations from overflowing `Nanos`.
    i64::try_from(total).ok().map(Nanos::from)
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_add_up_their_parts() {
        assert_eq!(parse_duration("1h30m"), Some(5_400 * SECOND));
        assert_eq!(parse_duration("250ms"), Some(250_000_000));
        assert_eq!(parse_duration("1y"), Some(365 * 86_400 * SECOND));
        for invalid in ["5x", "1.5h", "1h30", "300y"] {
            assert_eq!(parse_duration(invalid), None, "{invalid}");
        }
    }

    #[test]
    fn keywords_are_taken_together_or_not_at_all() {
        let mut scanner = Scanner::new("-- one\n group /* two */ By host");
        assert!(!scanner.take_keywords("GROUP BY time"));
        assert!(scanner.take_keywords("GROUP BY"));
        assert_eq!(scanner.peek(), "host");
    }

    #[test]
    fn a_keyword_is_a_name_only_in_quotes() {
        assert_eq!(Scanner::new(r#""from""#).identifier().unwrap(), "from");
        assert_eq!(
            Scanner::new("\n  from").identifier().unwrap_err(),
            "found `from`, expected a name at line 2, char 3"
        );
    }

    #[test]
    fn text_is_unescaped_but_a_regular_expression_keeps_its_escapes() {
        let text = Scanner::new(r"'it\'s\n'").quoted('\'').unwrap();
        assert_eq!(text.as_deref(), Some("it's\n"));
        let pattern = Scanner::new(r"/^a\/\d\\$/").pattern().unwrap().unwrap();
        assert_eq!(pattern.regex.as_str(), r"^a/\d\\$");
    }
}
