//! The brand of a domain and of the installation.
