//! The level_zero rules.
