//! The err rules.
