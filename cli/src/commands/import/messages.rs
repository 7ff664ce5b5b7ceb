//! Adapts the messages of the `formats` crate, which name the API's settings, to the command line.

use runtime::escape_for_terminal;

/// The settings that messages name in backticks, and that `import` has as flags.
const SETTINGS: [&str; 19] = [
    "tz",
    "precision",
    "time_field",
    "thing_field",
    "key_field",
    "value_field",
    "date_order",
    "decimal",
    "delimiter",
    "encoding",
    "header_line",
    "columns",
    "missing",
    "keep",
    "duplicates",
    "text",
    "number",
    "ignore",
    "sheet",
];

/// Escapes a message about a file, and replaces each setting that it names with the flag: for
/// example, `` `time_field` `` becomes `--time-field`.
pub fn with_flags(message: &impl ToString) -> String {
    let message = escape_for_terminal(&message.to_string());
    // A message can start with the column that it is about, and can end with a list of columns.
    // Those parts stay unchanged, because a column can have the same name as a setting.
    let list_start = message.find("columns are `").unwrap_or(message.len());
    let (message, column_list) = message.split_at(list_start);
    let advice_start = message.find("`: ").map_or(0, |backtick| backtick + 1);
    let (subject, advice) = message.split_at(advice_start);

    let mut advice = advice.to_owned();
    for setting in SETTINGS {
        let flag = format!("--{}", setting.replace('_', "-"));
        advice = advice.replace(&format!("`{setting}`"), &flag);
    }
    format!("{subject}{advice}{column_list}")
}
