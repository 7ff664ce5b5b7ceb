//! What a scoped caller can read.
