//! Standard output, as lines of text or as one JSON object.

use std::fmt::Display;
use std::io::{self, Write};

use serde_json::{Map, Value};

/// Takes both forms of a report and prints one. Text appears at once, so that it shows how far a
/// run came if a driver crashes.
pub(super) struct Output {
    object: Option<Map<String, Value>>,
    written: io::Result<()>,
}

impl Output {
    pub fn new(is_json: bool) -> Self {
        Self {
            object: is_json.then(Map::new),
            written: Ok(()),
        }
    }

    pub fn line(&mut self, text: impl Display) {
        if self.object.is_none() && self.written.is_ok() {
            self.written = writeln!(io::stdout(), "{text}");
        }
    }

    /// An indented line with `value` in a column.
    pub fn row(&mut self, label: &str, value: impl Display) {
        self.line(format_args!("  {label:<22} {value}"));
    }

    pub fn field(&mut self, key: &str, value: impl Into<Value>) {
        if let Some(object) = &mut self.object {
            object.insert(key.into(), value.into());
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let Some(object) = self.object.take() {
            self.line(format_args!("{:#}", Value::Object(object)));
        }
        match self.written {
            // The reader has seen enough, as in `wycl devices | head -1`.
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written,
        }
    }
}
