//! Reading environment variables.

use crate::error::{Result, error};

pub(crate) const CACHE_DIR: &str = "WYCL_CACHE_DIR";

/// The value of a variable, unless it is unset or blank.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    // Windows' `set NAME="value"` keeps the quotes, and files of settings bring a BOM or a CR.
    let is_padding = |c: char| c.is_whitespace() || c == '\u{feff}' || c == '"';
    Some(value.to_string_lossy().trim_matches(is_padding).to_owned())
        .filter(|value| !value.is_empty())
}

/// Reads a variable with `parse`, and names it in the error.
pub(crate) fn parse<T>(name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    let parsed = variable(name)
        .map(|text| parse(&text).map_err(|cause| error!(Invalid, "{name}={text}: {cause}")));
    parsed.transpose()
}

pub(crate) fn parse_switch(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Ok(true),
        "0" | "false" | "off" | "no" => Ok(false),
        _ => Err(error!(Invalid, "write 1 or 0")),
    }
}
