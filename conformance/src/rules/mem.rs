//! The mem rules.
