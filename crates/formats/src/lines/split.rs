//! Splits text into points. A string value can contain line ends, but a broken line must not
//! swallow the valid lines after it.

use influxdb_line_protocol::{Error, ParsedLine, parse_lines, split_lines};

/// In an `influx_inspect` export, this comment names the retention policy of the points after it.
const POLICY_COMMENT: &str = "# CONTEXT-RETENTION-POLICY:";

/// Iterates over the text of each point with its line number. It skips comments and blank lines.
pub(super) struct Lines<'a> {
    pub rest: &'a str,
    /// The line number at which `rest` starts.
    pub number: usize,
    /// The retention policy that the latest [`POLICY_COMMENT`] named.
    pub policy: Option<&'a str>,
    /// The distance from the next unescaped quote to the end of the text, or 0 if no quote is left.
    /// It is cached so that no text is searched twice.
    next_quote: usize,
}

impl<'a> Iterator for Lines<'a> {
    type Item = (usize, &'a str);

    fn next(&mut self) -> Option<Self::Item> {
        while !self.rest.is_empty() {
            let text = self.rest.trim_start_matches([' ', '\t']);
            let number = self.number;
            let first = text.split('\n').next().unwrap_or_default();
            let is_point = !first.starts_with('#') && !first.trim().is_empty();
            self.policy = first
                .strip_prefix(POLICY_COMMENT)
                .map(str::trim)
                .or(self.policy);
            let line = if is_point {
                self.whole_point(text, first)
            } else {
                first
            };
            self.rest = text.get(line.len() + 1..).unwrap_or_default();
            self.number += 1;
            if line.len() > first.len() {
                self.number += line.matches('\n').count();
            }
            if is_point {
                return Some((number, line.trim_end_matches([' ', '\t', '\r'])));
            }
        }
        None
    }
}

impl<'a> Lines<'a> {
    pub fn new(rest: &'a str, number: usize) -> Self {
        Self {
            rest,
            number,
            policy: None,
            next_quote: usize::MAX,
        }
    }

    /// The whole text of the point whose first line is `first`. `text` runs from that line to the
    /// end of the input.
    fn whole_point(&mut self, text: &'a str, first: &'a str) -> &'a str {
        let with_line_end = text
            .get(..=first.len())
            .filter(|_| first.contains(['"', '\\']));
        if with_line_end
            .and_then(|line| split_lines(line).next())
            .is_none_or(|line| line.len() == first.len())
        {
            return first;
        }
        let multiline_point = || split_lines(text).next().unwrap_or(first);
        let after = &text[first.len()..];
        // Arduino's client puts a backslash before a line end in a name.
        if first.ends_with('\\') && !first.contains('"') {
            let two_lines = &text[..after[1..]
                .find('\n')
                .map_or(text.len(), |end| first.len() + 1 + end)];
            let is_name = !first
                .replace("\\ ", "")
                .split_once(' ')
                .is_some_and(|(_, fields)| fields.contains('='));
            return if is_name && two_lines.len() > first.len() + 1 {
                multiline_point()
            } else {
                first
            };
        }
        // An unclosed string would seem to end at the quote that opens the next string. A quote
        // therefore closes the string only if a separator follows it.
        let is_escaped = |index: usize| {
            after[..index]
                .bytes()
                .rev()
                .take_while(|byte| *byte == b'\\')
                .count()
                % 2
                == 1
        };
        if self.next_quote > after.len() {
            let found = after
                .match_indices('"')
                .map(|(index, _)| index)
                .find(|index| !is_escaped(*index));
            self.next_quote = found.map_or(0, |index| after.len() - index);
        }
        let closes_string = |index: usize| {
            after[index + 1..]
                .chars()
                .next()
                .is_none_or(|next| ", \r\n".contains(next))
        };
        if self.next_quote > 0 && closes_string(after.len() - self.next_quote) {
            multiline_point()
        } else {
            first
        }
    }
}

/// Parses `line` and passes the result to `read`. It cannot be returned, because it may borrow from
/// a rewritten copy of the line.
pub(super) fn with_parsed_line<T>(
    line: &str,
    read: impl FnOnce(ParsedLine<'_>) -> Result<T, String>,
) -> Result<T, String> {
    if !line.contains(r"\\")
        && let Some(Ok(point)) = parse_lines(line).next()
    {
        return read(point);
    }
    let line = to_version_3_syntax(line);
    let point = parse_lines(&line)
        .next()
        .unwrap_or(Err(Error::MeasurementValueInvalid));
    read(point.map_err(|error| {
        match error {
            Error::FieldSetMissing | Error::GenericParsingError { .. } => {
                "no valid field follows the name and tags; write one as in `room \
                 temp=21.5`, with text in double quotes. NaN and infinity are not valid \
                 values"
                    .to_owned()
            }
            Error::CannotParseEntireLine { trailing_content } => {
                format!(
                    "{} is neither a valid field nor a timestamp",
                    series::quote(&trailing_content)
                )
            }
            other => other.to_string(),
        }
    })?)
}

/// Rewrites a line into the syntax of InfluxDB 3, which is what the parser accepts. Versions 1 and
/// 2 also accept `.5` and `1.`, and do not treat `\\` in a name as an escape.
fn to_version_3_syntax(line: &str) -> String {
    let mut out = String::with_capacity(line.len() + 8);
    let mut chars = line.chars().peekable();
    let mut in_fields = false;
    let mut in_value = false;
    let mut in_string = false;
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                let next = chars.next();
                out.push_str(if next == Some('\\') && !in_string {
                    r"\\\"
                } else {
                    r"\"
                });
                out.extend(next);
                continue;
            }
            '"' if in_value => in_string = !in_string,
            _ if in_string => {}
            ' ' => {
                in_fields = true;
                in_value = false;
            }
            ',' => in_value = false,
            '=' if in_fields => in_value = true,
            '.' if in_value => {
                let follows_digit = out.ends_with(|c: char| c.is_ascii_digit());
                let precedes_digit = chars.peek().is_some_and(char::is_ascii_digit);
                out.push_str(match (follows_digit, precedes_digit) {
                    (false, true) => "0.",
                    (true, false) => ".0",
                    _ => ".",
                });
                continue;
            }
            _ => {}
        }
        out.push(c);
    }
    out
}
