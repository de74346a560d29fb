//! The ctx rules.
