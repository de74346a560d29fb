//! The que rules.
