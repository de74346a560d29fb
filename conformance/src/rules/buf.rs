//! The buf rules.
