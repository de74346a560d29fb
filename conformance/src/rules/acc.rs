//! The acc rules.
