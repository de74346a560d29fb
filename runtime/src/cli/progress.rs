//! A progress bar on standard error, if that is a terminal.

use std::fmt::Display;
use std::io::{IsTerminal, Write};

const BAR_WIDTH: usize = 30;
const LINE_WIDTH: usize = 76;

pub(super) struct Progress {
    done: usize,
    steps: usize,
}

/// Overwrites the line with spaces, which every terminal understands.
fn draw(line: &str) {
    let mut stderr = std::io::stderr();
    if stderr.is_terminal() {
        let _ = write!(stderr, "\r{line:LINE_WIDTH$.LINE_WIDTH$}\r");
    }
}

impl Progress {
    pub fn new(steps: usize) -> Self {
        Self { done: 0, steps }
    }

    /// Shows the bar while one of the steps runs.
    pub fn step<T>(&mut self, label: impl Display, work: impl FnOnce() -> T) -> T {
        let (done, steps) = (self.done, self.steps);
        let bar = "#".repeat(BAR_WIDTH * done / steps);
        draw(&format!("[{bar:-<BAR_WIDTH$}] {done}/{steps} {label}"));
        let result = work();
        self.done += 1;
        draw("");
        result
    }
}
