//! The report on standard output.

use std::fmt::Arguments;
use std::io::{self, ErrorKind, Write};

/// Prints `text`. If nobody reads on, as after `| head`, the exit status still gives the verdict.
pub fn write(text: Arguments<'_>) {
    match io::stdout().write_fmt(text) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            complain(&format!("cannot write the report: {cause}"));
            std::process::exit(1);
        }
        _ => {}
    }
}

pub fn complain(reason: &str) {
    let _ = writeln!(io::stderr(), "error: {reason}");
}

/// As `println!`, through [`write`].
macro_rules! say {
    ($($text:tt)+) => {
        $crate::harness::output::write(format_args!("{}\n", format_args!($($text)+)))
    };
}

pub(super) use say;
