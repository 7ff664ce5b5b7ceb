//! Compresses and validates the lists of numbers in a block.

use pco::{ChunkConfig, standalone};

use super::limits::MAX_ROWS;

/// Whether the numbers are strictly increasing and all lie within `range`.
pub(super) fn is_increasing_within<T: PartialOrd>(
    numbers: &[T],
    range: std::ops::Range<T>,
) -> bool {
    numbers.is_sorted_by(|a, b| a < b)
        && numbers
            .first()
            .into_iter()
            .chain(numbers.last())
            .all(|end| range.contains(end))
}

pub(super) fn compress<T: pco::data_types::Number>(numbers: &[T]) -> Option<Vec<u8>> {
    standalone::simple_compress(numbers, &ChunkConfig::default()).ok()
}

/// Returns `None` unless the bytes hold exactly `count` numbers, and a block may have that many.
pub(super) fn decompress<T: pco::data_types::Number>(bytes: &[u8], count: u32) -> Option<Vec<T>> {
    if count as usize > MAX_ROWS {
        return None;
    }
    let mut numbers = vec![T::default(); count as usize];
    let progress = standalone::simple_decompress_into(bytes, &mut numbers).ok()?;
    (progress.finished && progress.n_processed == numbers.len()).then_some(numbers)
}
