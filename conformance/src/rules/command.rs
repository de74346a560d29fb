//! The command rules.
