//! Splits the text of an expression into numbers, names and symbols.

use series::quote;

use super::error::ExpressionError;

/// A longer symbol comes before any symbol that it starts with.
const SYMBOLS: [&str; 15] = [
    "==", "!=", "<=", ">=", "<", ">", "+", "-", "*", "/", "%", "^", "(", ")", ",",
];
const KEYWORDS: [&str; 3] = ["and", "or", "not"];
const ATTRIBUTE_PREFIX: &str = "attributes.";

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    Number(f64),
    /// The name of a field or, before a parenthesis, of a function.
    Name(String),
    /// The name in `attributes.NAME`.
    Attribute(String),
    /// An operator, a parenthesis or a comma.
    Symbol(&'static str),
    End,
}

/// Returns each token with the index of its first character. The last token is [`Token::End`].
pub(super) fn tokenize(text: &str) -> Result<Vec<(usize, Token)>, ExpressionError> {
    let mut tokens = Vec::new();
    let mut rest = text;
    loop {
        rest = rest.trim_start();
        let index = text[..text.len() - rest.len()].chars().count();
        let token = take_token(&mut rest).map_err(|detail| ExpressionError::at(index, detail))?;
        let is_end = token == Token::End;
        tokens.push((index, token));
        if is_end {
            return Ok(tokens);
        }
    }
}

/// Removes the first token from `rest`.
fn take_token(rest: &mut &str) -> Result<Token, String> {
    let Some(first) = rest.chars().next() else {
        return Ok(Token::End);
    };
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
        *rest = &rest[symbol.len()..];
        return Ok(Token::Symbol(symbol));
    }
    if let Some(name) = rest.strip_prefix(ATTRIBUTE_PREFIX) {
        *rest = name;
        return take_name(rest).map(Token::Attribute);
    }
    match first {
        '0'..='9' | '.' => take_number(rest),
        '"' | '`' => take_name(rest).map(Token::Name),
        _ if is_name_character(first) => {
            let name = take_name(rest)?;
            let keyword = KEYWORDS.into_iter().find(|keyword| *keyword == name);
            Ok(keyword.map_or(Token::Name(name), Token::Symbol))
        }
        '=' => Err("write `==` to compare two values".into()),
        '&' | '|' | '!' => Err("write `and`, `or` or `not`".into()),
        '?' => Err("write a condition as `if(CONDITION, THEN, ELSE)`".into()),
        _ => Err(format!(
            "{} is not an operator; if it is part of a field's name, put that name in double quotes",
            quote(&first.to_string())
        )),
    }
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

fn take_number(rest: &mut &str) -> Result<Token, String> {
    let mut previous = ' ';
    let end = rest.find(|character: char| {
        let is_exponent_sign = matches!((previous, character), ('e' | 'E', '+' | '-'));
        previous = character;
        !is_name_character(character) && !is_exponent_sign
    });
    let (text, after) = rest.split_at(end.unwrap_or(rest.len()));
    *rest = after;
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Token::Number(number)),
        _ => Err(format!(
            "{} is not a number; if it is a field's name, put it in double quotes",
            quote(text)
        )),
    }
}

/// Takes a plain name, or a name in double quotes or backticks. A doubled quote stands for itself.
fn take_name(rest: &mut &str) -> Result<String, String> {
    let Some(delimiter) = rest
        .chars()
        .next()
        .filter(|first| matches!(first, '"' | '`'))
    else {
        let end = rest.find(|character| !is_name_character(character));
        let (name, after) = rest.split_at(end.unwrap_or(rest.len()));
        *rest = after;
        return match name {
            "" => Err("a name is missing".into()),
            _ => Ok(name.to_owned()),
        };
    };
    let mut parts = Vec::new();
    while let Some(quoted) = rest.strip_prefix(delimiter) {
        let (part, after) = quoted
            .split_once(delimiter)
            .ok_or("this quote is never closed")?;
        parts.push(part);
        *rest = after;
    }
    Ok(parts.join(&delimiter.to_string()))
}
