//! What domains use and cost.
