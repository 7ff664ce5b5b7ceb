//! The rules that need no name resolution.

use anyhow::{Context, Result, anyhow};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::sources::Sources;

/// Every function depends on `shared`, so code that only some functions need belongs in another crate.
pub const MAX_SHARED_LINES: usize = 7_500;

/// Finds each `let (a, b) = (x, y)`. The search is over tokens, so that it also looks inside macros.
pub fn tuple_lets(sources: &Sources) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    for (path, text) in sources.rust_files() {
        let tokens = text
            .parse()
            .map_err(|error| anyhow!("parsing {}: {error}", path.display()))?;
        for line in tuple_let_lines(tokens) {
            problems.push(format!(
                "{}:{line}: tuple let: give each value its own `let`",
                path.display()
            ));
        }
    }
    Ok(problems)
}

fn tuple_let_lines(stream: TokenStream) -> Vec<usize> {
    let tokens: Vec<TokenTree> = stream.into_iter().collect();
    let mut lines = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        match token {
            TokenTree::Group(group) => lines.extend(tuple_let_lines(group.stream())),
            TokenTree::Ident(word)
                if word == "let" && unpacks_tuple_literal(&tokens[position + 1..]) =>
            {
                lines.push(word.span().start().line);
            }
            _ => {}
        }
    }
    lines
}

fn unpacks_tuple_literal(after_let: &[TokenTree]) -> bool {
    let mut from_operator = after_let
        .iter()
        .skip_while(|token| !is_punctuation(token, "=;"));
    after_let.first().is_some_and(is_tuple)
        && from_operator.next().is_some_and(|token| is_punctuation(token, "="))
        && from_operator.next().is_some_and(is_tuple)
        // In `(x, y).into()` the value is the method's result.
        && !from_operator.next().is_some_and(|token| is_punctuation(token, "."))
}

fn is_tuple(token: &TokenTree) -> bool {
    let TokenTree::Group(group) = token else {
        return false;
    };
    group.delimiter() == Delimiter::Parenthesis
        && group
            .stream()
            .into_iter()
            .any(|token| is_punctuation(&token, ","))
}

fn is_punctuation(token: &TokenTree, any_of: &str) -> bool {
    matches!(token, TokenTree::Punct(punctuation) if any_of.contains(punctuation.as_char()))
}

/// Finds each unit test that Cargo would skip without a warning, because its library has `test = false`.
///
/// Libraries without unit tests have that setting, since each test program adds to the time of linking.
pub fn skipped_unit_tests(sources: &Sources) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    for (manifest_path, text) in sources.manifests() {
        let manifest: toml::Table = text
            .parse()
            .with_context(|| format!("parsing {}", manifest_path.display()))?;
        let runs_tests = manifest
            .get("lib")
            .and_then(|library| library.get("test")?.as_bool());
        if runs_tests != Some(false) {
            continue;
        }
        let source_folder = manifest_path.with_file_name("src");
        for (path, text) in sources.rust_files() {
            let has_test =
                text.contains("#[test]") || text.contains("::test]") || text.contains("::test(");
            if path.starts_with(&source_folder) && has_test {
                problems.push(format!(
                    "{}: this test never runs; remove `test = false` from [lib] in {}",
                    path.display(),
                    manifest_path.display()
                ));
            }
        }
    }
    Ok(problems)
}

pub fn oversized_shared_crate(sources: &Sources) -> Option<String> {
    let shared_files = sources
        .rust_files()
        .filter(|(path, _)| path.starts_with("shared/src"));
    let lines: usize = shared_files.map(|(_, text)| text.lines().count()).sum();
    (lines > MAX_SHARED_LINES)
        .then(|| format!("shared/src has {lines} lines, and the limit is {MAX_SHARED_LINES}"))
}
