//! The dep rules.
