//! Saving, checking and reading dashboards.
