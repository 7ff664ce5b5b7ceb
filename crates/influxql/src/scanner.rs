//! Words, names and literals. The parser asks for what it expects, since `/` can divide or start a pattern.

use regex_lite::RegexBuilder;
use series::{Value, quote};

use crate::syntax::{Expr, Nanos, Pattern, SECOND};

pub type Parsed<T> = Result<T, String>;

/// Words that are names only in quotes.
const RESERVED: [&str; 16] = [
    "and", "as", "by", "from", "group", "into", "limit", "offset", "on", "or", "order", "select",
    "slimit", "soffset", "where", "with",
];
/// Longest first, where one begins as another does. Grafana writes `y`, though InfluxDB has no such unit.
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
/// Compiled sizes. A large one is a template variable with thousands of values.
const TINY_PATTERN: usize = 2 << 10;
const SMALL_PATTERN: usize = 32 << 10;
const LARGE_PATTERN: usize = 2 << 20;
/// Each multiplies the memory that matching takes.
const MAX_GROUPS: usize = 16;
const MAX_PATTERNS: usize = 256;
const MAX_LARGE_PATTERNS: usize = 4;

pub struct Scanner<'a> {
    text: &'a str,
    rest: &'a str,
    patterns: usize,
    large_patterns: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            rest: text,
            patterns: 0,
            large_patterns: 0,
        }
    }

    /// What is next, after spaces and comments.
    pub fn peek(&mut self) -> &'a str {
        loop {
            self.rest = self.rest.trim_start();
            let end = [("--", "\n"), ("/*", "*/")]
                .into_iter()
                .find(|(start, _)| self.rest.starts_with(start));
            let Some((_, end)) = end else {
                return self.rest;
            };
            self.rest = self.rest[2..]
                .split_once(end)
                .map_or("", |(_, after)| after);
        }
    }

    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let found = self
            .peek()
            .split_whitespace()
            .next()
            .map_or("the end".to_owned(), quote);
        let before = &self.text[..self.text.len() - self.rest.len()];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Err(format!(
            "found {found}, expected {what} at line {}, char {column}",
            before.matches('\n').count() + 1
        ))
    }

    pub fn take_symbol(&mut self, mark: &str) -> bool {
        self.peek()
            .strip_prefix(mark)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub fn expect_symbol(&mut self, mark: &str) -> Parsed<()> {
        if self.take_symbol(mark) {
            Ok(())
        } else {
            self.expected(mark)
        }
    }

    pub fn peek_word(&mut self) -> &'a str {
        let rest = self.peek();
        &rest[..rest
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(rest.len())]
    }

    /// Takes all of the words, in any letter case, or none.
    pub fn take_keywords(&mut self, words: &str) -> bool {
        let start = self.rest;
        for word in words.split(' ') {
            if !self.peek_word().eq_ignore_ascii_case(word) {
                self.rest = start;
                return false;
            }
            self.rest = &self.rest[word.len()..];
        }
        true
    }

    pub fn expect_keywords(&mut self, words: &str) -> Parsed<()> {
        if self.take_keywords(words) {
            Ok(())
        } else {
            self.expected(words)
        }
    }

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

    /// What stands between two `mark`s. A backslash before anything else than these stays, as a pattern needs it to.
    pub fn quoted(&mut self, mark: char) -> Parsed<Option<String>> {
        let Some(inner) = self.peek().strip_prefix(mark) else {
            return Ok(None);
        };
        let mut text = String::new();
        let mut chars = inner.chars();
        while let Some(c) = chars.next() {
            if c == mark {
                self.rest = chars.as_str();
                return Ok(Some(text));
            }
            match (c == '\\').then(|| chars.next()).flatten() {
                None => text.push(c),
                Some(next) if next == mark => text.push(next),
                Some(next @ ('\\' | '"' | '\'')) if mark != '/' => text.push(next),
                Some('n') if mark != '/' => text.push('\n'),
                Some(next) => text.extend([c, next]),
            }
        }
        self.expected(&format!("a closing {mark}"))
    }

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
        let built = build(TINY_PATTERN)
            .or_else(|_| build(SMALL_PATTERN))
            .or_else(|_| build(LARGE_PATTERN));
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
        let is_large = size > SMALL_PATTERN;
        (self.patterns, self.large_patterns) = (
            self.patterns + 1,
            self.large_patterns + usize::from(is_large),
        );
        if self.patterns > MAX_PATTERNS || self.large_patterns > MAX_LARGE_PATTERNS {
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

    /// A number, or a duration such as `1h30m`.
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
        if rest[..length].ends_with(['e', 'E']) && rest[length..].starts_with(['+', '-']) {
            length += 1 + rest[length + 1..]
                .bytes()
                .take_while(u8::is_ascii_digit)
                .count();
        }
        let number = rest[..length]
            .parse()
            .ok()
            .map(|number| Expr::Constant(Value::Number(number)));
        let Some(quantity) = number.or_else(|| duration(&rest[..length]).map(Expr::Duration))
        else {
            return self.expected("a number, or a duration in ns, u, ms, s, m, h, d or w");
        };
        self.rest = &rest[length..];
        Ok(Some(quantity))
    }
}

fn duration(mut text: &str) -> Option<Nanos> {
    let mut total: Nanos = 0;
    while !text.is_empty() {
        let (count, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let (suffix, unit) = UNITS
            .into_iter()
            .find(|(suffix, _)| rest.starts_with(suffix))?;
        total = total.checked_add(Nanos::from(count.parse::<i64>().ok()?) * unit)?;
        text = &rest[suffix.len()..];
    }
    // As in InfluxDB, which leaves sums of them no room to overflow here.
    i64::try_from(total).ok().map(Nanos::from)
}
