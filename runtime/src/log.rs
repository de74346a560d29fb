//! Messages for the user. They go to the application's `tracing` subscriber, or to standard error.
//!
//! wycl installs no subscriber, as that would make the application's own installation fail.

use std::fmt::Arguments;
use std::io::Write;
use std::sync::atomic::{AtomicU8, Ordering};

use tracing::level_filters::LevelFilter;
use tracing::subscriber::NoSubscriber;

use crate::settings;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Level {
    Warn = 2,
    Debug,
    Trace,
}

const UNSET: u8 = 0;
const OFF: u8 = 1;
const UNREAD: u8 = u8::MAX;

/// What `WYCL_LOG` says: a [`Level`] or one of the constants above. No lock guards it, so a fork
/// cannot leave it half made.
static SETTING: AtomicU8 = AtomicU8::new(UNREAD);

#[inline]
fn setting() -> u8 {
    match SETTING.load(Ordering::Relaxed) {
        UNREAD => read_setting(),
        setting => setting,
    }
}

#[cold]
fn read_setting() -> u8 {
    let text = settings::variable("WYCL_LOG");
    let parsed = text.as_deref().map_or(Some(UNSET), parse);
    let setting = parsed.unwrap_or(UNSET);
    if SETTING.swap(setting, Ordering::Relaxed) == UNREAD && parsed.is_none() {
        let text = text.unwrap_or_default();
        warn(format_args!(
            "WYCL_LOG={text} is ignored; write off, warn, debug or trace"
        ));
    }
    setting
}

/// Also takes what people write in `RUST_LOG` and in switches.
fn parse(text: &str) -> Option<u8> {
    let text = text.to_ascii_lowercase();
    Some(match text.strip_prefix("wycl=").unwrap_or(&text) {
        "off" | "0" | "false" | "no" | "none" | "error" => OFF,
        "warn" | "warning" | "info" => Level::Warn as u8,
        "debug" | "1" | "true" | "on" | "yes" => Level::Debug as u8,
        "trace" => Level::Trace as u8,
        _ => return None,
    })
}

/// False if a message below the level of a warning would surely go nowhere.
#[inline]
pub(crate) fn is_wanted(level: Level) -> bool {
    let filter = match level {
        Level::Warn => return true,
        Level::Debug => LevelFilter::DEBUG,
        Level::Trace => LevelFilter::TRACE,
    };
    setting() >= level as u8 || LevelFilter::current() >= filter
}

/// Logs what a user should see even without asking.
pub(crate) fn warn(message: Arguments<'_>) {
    log(Level::Warn, message);
}

/// As [`warn`], for a caller that must run no user code.
pub(crate) fn warn_directly(message: Arguments<'_>) {
    if SETTING.load(Ordering::Relaxed) != OFF {
        let _ = print(&format!("wycl: warning: {message}\n"));
    }
}

pub(crate) fn debug(message: Arguments<'_>) {
    log(Level::Debug, message);
}

pub(crate) fn log(level: Level, message: Arguments<'_>) {
    macro_rules! offer {
        ($level:ident) => {{
            let is_taken = tracing::event_enabled!(target: "wycl", tracing::Level::$level);
            tracing::event!(target: "wycl", tracing::Level::$level, "{message}");
            is_taken
        }};
    }
    let (name, is_taken) = match level {
        Level::Warn => ("warning", offer!(WARN)),
        Level::Debug => ("debug", offer!(DEBUG)),
        Level::Trace => ("trace", offer!(TRACE)),
    };
    let is_printed = match setting() {
        // A subscriber that filters warnings out has been told to.
        UNSET => {
            level == Level::Warn && tracing::dispatcher::get_default(|it| it.is::<NoSubscriber>())
        }
        setting => setting >= level as u8 && !is_taken,
    };
    if is_printed {
        // A closed standard error is no reason to fail.
        let _ = print(&format!("wycl: {name}: {message}\n"));
    }
}

/// Goes round std's lock, which a forked child may find held for ever.
#[cfg(unix)]
fn print(line: &str) -> std::io::Result<()> {
    use std::os::fd::AsFd;
    let stderr = std::io::stderr().as_fd().try_clone_to_owned()?;
    std::fs::File::from(stderr).write_all(line.as_bytes())
}

#[cfg(not(unix))]
fn print(line: &str) -> std::io::Result<()> {
    std::io::stderr().write_all(line.as_bytes())
}
