//! Finds things by a part of their name, display name, aliases or labels.

use serde::Deserialize;
use shared::models::Thing;

/// A text to look for in things. The default is the empty text, which matches every thing.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct ThingSearch {
    folded: String,
}

impl From<String> for ThingSearch {
    fn from(text: String) -> Self {
        Self {
            folded: fold_case(text.trim()),
        }
    }
}

impl ThingSearch {
    /// Whether the text is part of the thing's name, display name, an alias or a label, in any
    /// case. A label is searched as `key:value`.
    pub fn matches(&self, thing: &Thing) -> bool {
        let is_in = |text: &str| fold_case(text).contains(&self.folded);
        let mut labels = thing.labels.iter();
        self.folded.is_empty()
            || is_in(&thing.thing)
            || thing.name.as_deref().is_some_and(is_in)
            || thing.aliases.iter().any(|alias| is_in(alias))
            || labels.any(|(key, value)| is_in(&format!("{key}:{value}")))
    }
}

/// Gives all cases of a text the same spelling.
///
/// Lower case alone would keep `ß` apart from `SS`, and the final `ς` from `Σ`. Upper case alone
/// would keep `ß` apart from `ẞ`.
fn fold_case(text: &str) -> String {
    // The lower case of the Turkish `İ` is an `i` followed by this character.
    const COMBINING_DOT: char = '\u{307}';
    text.chars()
        .flat_map(char::to_lowercase)
        .flat_map(char::to_uppercase)
        .filter(|character| *character != COMBINING_DOT)
        .collect()
}
