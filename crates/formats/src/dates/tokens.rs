//! Splits the text of a date and time into runs of digits and runs of letters.

/// A run of digits or of letters, with the last separator before it.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub separator: char,
}

impl Token<'_> {
    pub fn number(&self) -> Option<i16> {
        self.text.parse().ok().filter(|_| self.text.len() <= 4)
    }

    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_digits(&self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_digit())
    }
}

/// `None` if the text has punctuation that does not occur in dates.
pub fn tokenize(text: &str) -> Option<Vec<Token<'_>>> {
    let mut tokens = Vec::<Token>::with_capacity(12);
    let mut rest = text;
    let mut separator = ' ';
    while let Some(first) = rest.chars().next() {
        let end = if first.is_ascii_digit() {
            rest.find(|c: char| !c.is_ascii_digit())
        } else if first.is_alphabetic() {
            rest.find(|c: char| !c.is_alphabetic())
        } else {
            separator = if first.is_whitespace() {
                ' '
            } else {
                " -+/.,:_".contains(first).then_some(first)?
            };
            rest = &rest[first.len_utf8()..];
            continue;
        };
        let (mut run, after) = rest.split_at(end.unwrap_or(rest.len()));
        // Split compact forms: a date such as 20250811, and a time such as 1305 that is attached to
        // it or comes in the next run.
        let follows_date =
            tokens.iter().filter(|token| token.is_digits()).count() == 3 && separator != ':';
        let sizes: &[(usize, char)] = match (first.is_ascii_digit(), run.len()) {
            (true, 8 | 10 | 12 | 14) if tokens.is_empty() => {
                &[(4, ' '), (2, '-'), (2, '-'), (2, ' '), (2, ':'), (2, ':')]
            }
            (true, 4 | 6) if follows_date && tokens[0].text.len() == 4 => {
                &[(2, ' '), (2, ':'), (2, ':')]
            }
            _ => &[(usize::MAX, separator)],
        };
        for (size, separator) in sizes {
            let (text, more) = run.split_at(run.len().min(*size));
            if !text.is_empty() {
                tokens.push(Token {
                    text,
                    separator: *separator,
                });
            }
            run = more;
        }
        rest = after;
        separator = ' ';
    }
    (separator == ' ' || separator == '.').then_some(tokens)
}

/// Removes and returns the token at `index`, if it fits.
pub fn take_if<'a>(
    tokens: &mut Vec<Token<'a>>,
    index: usize,
    fits: impl Fn(&Token) -> bool,
) -> Option<Token<'a>> {
    tokens
        .get(index)
        .is_some_and(fits)
        .then(|| tokens.remove(index))
}
