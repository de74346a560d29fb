//! The dev rules.
