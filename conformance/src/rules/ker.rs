//! The ker rules.
