//! Limits on the content of one request.

use series::{Fields, Value};

use crate::BodyError;

/// The most readings in one request.
pub const MAX_READINGS: usize = 10_000;
/// The most fields in one reading.
pub const MAX_FIELDS: usize = 256;
/// The most fields in a reading from a ThingsBoard or LoRaWAN device, which cannot be told to send
/// fewer.
pub const MAX_DEVICE_FIELDS: usize = 4_096;
/// The most levels of nested objects and lists.
pub const MAX_NESTING: usize = 16;
/// The longest name of a field. [`max_name_bytes`] has the exception.
pub const MAX_FIELD_NAME_BYTES: usize = 512;
/// The longest text of one reading. It is checked before parsing, which takes many times as much
/// memory.
pub const MAX_READING_TEXT_BYTES: usize = 1 << 20;
/// The total size of a request's field names after flattening, which repeats an outer name for
/// every inner name.
pub const MAX_TOTAL_NAME_BYTES: usize = 32 << 20;
/// The most values in all lists of a request. So many values take about 100 MB of memory.
const MAX_LIST_VALUES: usize = 3_000_000;

/// The length limit for this field name. A name that ends in line protocol tags may be longer,
/// because Docker's tags alone can exceed 512 bytes.
pub fn max_name_bytes(name: &str) -> usize {
    if name.ends_with('}') {
        8 * MAX_FIELD_NAME_BYTES
    } else {
        MAX_FIELD_NAME_BYTES
    }
}

/// Adds up the parts of a request that take far more memory than their text: flattened names, and
/// values in lists.
#[derive(Default)]
pub struct Budget {
    name_bytes: usize,
    list_values: usize,
}

impl Budget {
    /// Counts the fields of one reading, and fails once the request exceeds a limit.
    pub fn spend(&mut self, fields: &Fields) -> Result<(), BodyError> {
        self.name_bytes += fields.keys().map(String::len).sum::<usize>();
        if self.name_bytes > MAX_TOTAL_NAME_BYTES {
            let detail = "once flattened, the field names take more than 32 MiB; send fewer readings \
                at a time";
            return Err(BodyError::TooLarge(detail.into()));
        }
        fields
            .values()
            .try_for_each(|value| self.spend_on_value(value))
    }

    pub(crate) fn spend_on_value(&mut self, value: &Value) -> Result<(), BodyError> {
        self.list_values += count_nested_values(value);
        if self.list_values > MAX_LIST_VALUES {
            let detail = "the lists of a request have at most 3 million values, where an object \
                counts as 20 and each key as 3; send fewer readings at a time";
            return Err(BodyError::TooLarge(detail.into()));
        }
        Ok(())
    }
}

fn count_nested_values(value: &Value) -> usize {
    match value {
        Value::List(list) => list.len() + list.iter().map(count_nested_values).sum::<usize>(),
        Value::Map(map) => {
            20 + 3 * map.len() + map.values().map(count_nested_values).sum::<usize>()
        }
        _ => 0,
    }
}
