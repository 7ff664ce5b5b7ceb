//! What one request may carry.

use series::{Fields, Value};

use crate::BodyError;

pub const READINGS: usize = 10_000;
pub const FIELDS: usize = 256;
/// Of ThingsBoard's and LoRaWAN's devices, which cannot be told to send fewer.
pub const MAX_DEVICE_FIELDS: usize = 4_096;
pub const MAX_NESTING: usize = 16;
pub const MAX_FIELD_NAME_BYTES: usize = 512;
/// One reading as text. Checked before it is parsed, which takes many times that in memory.
pub const READING_TEXT_BYTES: usize = 1 << 20;
/// The field names of a request once flattened, which repeats a long outer name for each inner one.
pub const MAX_TOTAL_NAME_BYTES: usize = 32 << 20;
/// The values in the lists of a request, which take about 100 MB of memory at that.
const MAX_LIST_VALUES: usize = 3_000_000;

/// The most bytes of this name. One that ends in line protocol's tags gets more, since Docker's alone can pass 512.
pub fn max_name_bytes(name: &str) -> usize {
    if name.ends_with('}') { 8 * MAX_FIELD_NAME_BYTES } else { MAX_FIELD_NAME_BYTES }
}

/// Counts what takes far more memory than its text, over the readings of one request.
#[derive(Default)]
pub struct Budget {
    name_bytes: usize,
    list_values: usize,
}

impl Budget {
    pub fn spend(&mut self, fields: &Fields) -> Result<(), BodyError> {
        self.name_bytes += fields.keys().map(String::len).sum::<usize>();
        if self.name_bytes > MAX_TOTAL_NAME_BYTES {
            let detail = "once flattened, the field names take more than 32 MiB; send fewer readings at a time";
            return Err(BodyError::TooLarge(detail.into()));
        }
        fields.values().try_for_each(|value| self.spend_on_value(value))
    }

    pub(crate) fn spend_on_value(&mut self, value: &Value) -> Result<(), BodyError> {
        self.list_values += count_nested_values(value);
        if self.list_values > MAX_LIST_VALUES {
            let detail = "the lists of a request have at most 3 million values, where an object counts as 20 and each \
                          key as 3; send fewer readings at a time";
            return Err(BodyError::TooLarge(detail.into()));
        }
        Ok(())
    }
}

fn count_nested_values(value: &Value) -> usize {
    match value {
        Value::List(list) => list.len() + list.iter().map(count_nested_values).sum::<usize>(),
        Value::Map(map) => 20 + 3 * map.len() + map.values().map(count_nested_values).sum::<usize>(),
        _ => 0,
    }
}
