//! The aspects rules.
