//! The graph rules.
