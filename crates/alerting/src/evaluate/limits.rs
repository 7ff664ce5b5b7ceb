//! The limits that all kinds of evaluation share.

use jiff::SignedDuration;

/// A breach that ended longer ago than this is recorded as a late alert, instead of firing and then
/// resolving.
pub(super) const LATE_AFTER: SignedDuration = SignedDuration::from_hours(1);
/// The most readings that are read at a time.
pub(super) const MAX_PAGE_SIZE: usize = 1_000;

/// Pages start small and grow, because the first few readings usually settle the question.
pub(super) fn next_page_size(page_size: usize) -> usize {
    (page_size * 8).min(MAX_PAGE_SIZE)
}
