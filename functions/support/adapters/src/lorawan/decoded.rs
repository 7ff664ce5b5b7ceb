//! Converts a payload decoder's output to fields, and guesses whether the decoder failed.

use formats::{json, limits};
use serde_json::value::RawValue;
use series::{Fields, InputError, Number, Value};
use shared::metrics::MAX_ROW_BYTES;

/// Leaves room in the row for the frame's metadata.
const MAX_DECODED_BYTES: usize = MAX_ROW_BYTES - 4_096;
/// Words that decoders commonly use to report a failure. There is no standard for this.
const FAILURE_WORDS: [&str; 7] = [
    "error",
    "warning",
    "exception",
    "invalid",
    "unknown",
    "unsupported",
    "fail",
];

/// Flattens the decoder's output into fields, including nulls. Adds an error to `errors` for any
/// value that cannot be stored.
pub fn fields(decoded: &RawValue, errors: &mut Vec<InputError>) -> Fields {
    if !decoded.get().starts_with('{') {
        return Fields::new();
    }
    let flattened = match decoded.get().len() {
        ..=limits::MAX_READING_TEXT_BYTES => json::flatten_storable(decoded, errors),
        _ => Err(InputError::new("a decoded payload takes at most 1 MiB")),
    };
    let mut fields = flattened
        .map_err(|error| errors.push(error))
        .unwrap_or_default();
    let size: usize = fields
        .iter()
        .map(|(name, value)| name.len() + value.stored_size())
        .sum();
    if size > MAX_DECODED_BYTES {
        errors.push(InputError::new(
            "the decoded values do not fit a row of 390 KiB",
        ));
        fields.clear();
    }
    fields
}

/// Whether the output contains no number, or reports an error. A false positive costs only the few
/// bytes of storing the raw payload.
pub fn shows_failure(fields: &Fields) -> bool {
    let has_number = fields
        .values()
        .any(|value| matches!(value, Value::Number(_)));
    !has_number
        || fields
            .iter()
            .any(|(name, value)| is_failure(&name.to_lowercase(), value))
}

fn is_failure(name: &str, value: &Value) -> bool {
    let has_failure_word = |text: &str| FAILURE_WORDS.iter().any(|word| text.contains(word));
    let last_part = name.rsplit('.').next().unwrap_or_default();
    let is_error_key = has_failure_word(name) || last_part.split('_').any(|word| word == "err");
    match value {
        Value::Bool(false) => ["valid", "ok", "success"].contains(&last_part),
        Value::Number(Number::Int(0)) => false,
        // JavaScript writes NaN as null in JSON.
        Value::Null => !is_error_key,
        Value::List(list) => is_error_key && !list.is_empty(),
        Value::Text(text) => {
            let text = text.to_lowercase();
            let is_not_a_number =
                ["nan", "infinity", "-infinity", "undefined"].contains(&text.as_str());
            (is_error_key && !text.is_empty()) || is_not_a_number || has_failure_word(&text)
        }
        _ => is_error_key,
    }
}
