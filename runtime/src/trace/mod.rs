//! What the runtime spends its time on, for the log and for the timeline of `WYCL_TRACE`.
//!
//! When neither is wanted, each call here costs a few loads.

mod timeline;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

pub(crate) use timeline::Timeline;

use self::timeline::Track;
use crate::clock::now;
use crate::log::{self, Level};

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// Loading a driver or opening a device.
    Open,
    Compile,
    Transfer,
    /// The host's part of a command: on a GPU encoding it, elsewhere running it.
    Command,
    Wait,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Compile => "compile",
            Self::Transfer => "transfer",
            Self::Command => "command",
            Self::Wait => "wait",
        }
    }

    fn level(self) -> Level {
        match self {
            Self::Open | Self::Compile | Self::Transfer => Level::Debug,
            Self::Command | Self::Wait => Level::Trace,
        }
    }

    #[inline]
    fn is_wanted(self) -> bool {
        timeline::is_on() || log::is_wanted(self.level())
    }
}

/// Work of this thread. Dropping it can call the application's subscriber, so not under a lock
/// of the engine.
#[must_use]
pub(crate) struct Span {
    kind: Kind,
    name: String,
    bytes: Option<u64>,
    start: u64,
}

#[inline]
pub(crate) fn span(kind: Kind, name: impl Display) -> Option<Span> {
    kind.is_wanted().then(|| Span {
        kind,
        name: name.to_string(),
        bytes: None,
        start: now(),
    })
}

#[inline]
pub(crate) fn transfer(direction: &str, bytes: impl FnOnce() -> u64) -> Option<Span> {
    let mut span = span(Kind::Transfer, direction)?;
    span.bytes = Some(bytes());
    Some(span)
}

impl Drop for Span {
    fn drop(&mut self) {
        let (end, name, category) = (now(), &self.name, self.kind.name());
        let arguments = (self.bytes).map_or(json!({}), |bytes| json!({"bytes": bytes}));
        timeline::add(
            Track::ThisThread,
            category,
            name,
            self.start..end,
            arguments,
        );
        if log::is_wanted(self.kind.level()) {
            let size = (self.bytes).map_or(String::new(), |bytes| format!(" of {bytes} bytes"));
            let time = Duration::from_nanos(end - self.start);
            log::log(
                self.kind.level(),
                format_args!("{category}: {}{size} took {time:.2?}", name.escape_debug()),
            );
        }
    }
}

/// The name of a command. Commands have one only while somebody is looking.
#[derive(Clone)]
pub(crate) struct Label(Arc<Named>);

struct Named {
    name: String,
    stream: u64,
    wants_device_times: bool,
}

impl Label {
    #[inline]
    pub fn new(
        stream: u64,
        kind: impl Display,
        name: Option<&str>,
        has_timestamps: impl FnOnce() -> bool,
    ) -> Option<Self> {
        Kind::Command.is_wanted().then(|| {
            Self(Arc::new(Named {
                name: name.map_or_else(|| kind.to_string(), String::from),
                stream,
                wants_device_times: timeline::is_on() && has_timestamps(),
            }))
        })
    }

    pub fn span(&self) -> Option<Span> {
        span(Kind::Command, &self.0.name)
    }

    pub fn wants_device_times(&self) -> bool {
        self.0.wants_device_times
    }

    /// Puts the command on its device's track. This runs no user code.
    pub fn ran_on_device(&self, start: u64, end: u64) {
        let Named { name, stream, .. } = &*self.0;
        timeline::add(
            Track::Device(*stream),
            "device",
            name,
            start..end,
            json!({}),
        );
    }
}

/// Gives the timeline a track for the device behind `stream`.
pub(crate) fn add_device(stream: u64, device: impl Display) {
    timeline::name_device(stream, device);
}
