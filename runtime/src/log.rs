//! Messages for the user.

use std::fmt::Arguments;
use std::io::Write;

/// Logs a warning. If nothing listens to `tracing`, it goes to standard error.
pub(crate) fn warn(message: Arguments<'_>) {
    if tracing::dispatcher::has_been_set() {
        tracing::warn!(target: "wycl", "{message}");
    } else {
        // A closed standard error is no reason to fail.
        let _ = writeln!(std::io::stderr(), "wycl: warning: {message}");
    }
}
