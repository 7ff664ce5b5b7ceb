//! Decodes a CBOR pack into the labels and values that the same pack would have in JSON.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ciborium::Value as Cbor;
use series::{InputError, InputLocation, Number, NumberError, Value};

use super::pack::{Labels, check_record_count};
use crate::{BodyError, limits};

/// The JSON labels for CBOR's integer keys, starting at the key -6.
const LABELS: [&str; 15] = [
    "bs", "bv", "bu", "bt", "bn", "bver", "n", "u", "v", "vs", "vb", "s", "t", "ut", "vd",
];
const DECIMAL_TAG: u64 = 4;

pub(super) fn records(mut body: &[u8]) -> Result<Vec<Labels>, BodyError> {
    let pack = ciborium::de::from_reader_with_recursion_limit(&mut body, limits::MAX_NESTING);
    let has_trailing_bytes = !body.is_empty();
    let Some(Cbor::Array(pack)) = pack.ok().filter(|_| !has_trailing_bytes) else {
        return Err(BodyError::Malformed(InputError::new(
            "this is not one CBOR array, nested at most 16 levels deep",
        )));
    };
    check_record_count(pack.len())?;
    let mut records = Vec::new();
    for (index, record) in pack.into_iter().enumerate() {
        let place = InputLocation::Index(index);
        let pairs = record
            .into_map()
            .map_err(|_| BodyError::Malformed(InputError::new("a record is a map").at(place)))?;
        let mut labels = Labels::new();
        for (label, value) in pairs
            .into_iter()
            .filter_map(|(key, value)| Some((label(key)?, value)))
        {
            let refusal = |cause: &dyn ToString| {
                BodyError::Unclear(InputError::for_field(&label, cause.to_string()).at(place))
            };
            if labels
                .insert(
                    label.clone(),
                    to_value(value).map_err(|cause| refusal(&cause))?,
                )
                .is_some()
            {
                return Err(refusal(&"this label is given twice"));
            }
        }
        records.push(labels);
    }
    Ok(records)
}

fn label(key: Cbor) -> Option<String> {
    match key {
        Cbor::Text(label) => Some(label),
        Cbor::Integer(key) => LABELS
            .get(usize::try_from(i128::from(key) + 6).ok()?)
            .map(|label| (*label).to_owned()),
        _ => None,
    }
}

fn to_value(value: Cbor) -> Result<Value, NumberError> {
    Ok(match value {
        Cbor::Integer(int) => Value::Number(Number::Int(int.into())),
        Cbor::Float(float) if is_widened_single(float) => {
            Value::Number((float as f32).to_string().parse()?)
        }
        Cbor::Float(float) if float.is_finite() => Value::Number(Number::try_from_f64(float)?),
        Cbor::Tag(DECIMAL_TAG, parts) => match parts.as_array().map(Vec::as_slice) {
            Some([Cbor::Integer(exponent), Cbor::Integer(mantissa)]) => Value::Number(
                format!("{}e{}", i128::from(*mantissa), i128::from(*exponent)).parse()?,
            ),
            _ => return Err(NumberError::Syntax),
        },
        Cbor::Text(text) => Value::Text(text),
        Cbor::Bytes(bytes) => Value::Text(URL_SAFE_NO_PAD.encode(bytes)),
        Cbor::Bool(flag) => Value::Bool(flag),
        Cbor::Null => Value::Null,
        // Any other type becomes an empty list. No label accepts a list, so the record fails if the
        // label is known, and the value is ignored if it is not.
        _ => Value::List(Vec::new()),
    })
}

/// Whether a double seems to be a single-precision number that was widened, as 21.3 becomes
/// 21.299999237060547. Doubles with few digits, and large ones such as times in seconds, are taken
/// as they are.
fn is_widened_single(float: f64) -> bool {
    f64::from(float as f32) == float
        && float.is_finite()
        && float.to_string().len() > 12
        && float.abs() < 1e7
}
