//! The evt rules.
