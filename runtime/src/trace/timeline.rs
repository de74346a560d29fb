//! The file that `WYCL_TRACE` names, in Chrome's trace event format.
//!
//! Each event is written at once, over the closing bracket and with a new one. So the file is
//! whole whenever the process ends, also by a crash.

use std::fmt::Display;
use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};
use std::thread::ThreadId;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::process::Process;
use crate::sync::lock;
use crate::{log, settings};

const VARIABLE: &str = "WYCL_TRACE";
const END: &str = "\n]\n";

const OFF: u8 = 0;
const ON: u8 = 1;
const UNREAD: u8 = 2;

/// No lock guards it, so a fork cannot leave it half made.
static SETTING: AtomicU8 = AtomicU8::new(UNREAD);

#[inline]
pub(super) fn is_on() -> bool {
    match SETTING.load(Ordering::Relaxed) {
        UNREAD => read_setting(),
        setting => setting == ON,
    }
}

#[cold]
fn read_setting() -> bool {
    let text = settings::variable(VARIABLE).unwrap_or("off".into());
    let switch = settings::parse_switch(&text).ok();
    let setting = if switch.is_none() { ON } else { OFF };
    let is_first = SETTING
        .compare_exchange(UNREAD, setting, Ordering::Relaxed, Ordering::Relaxed)
        .is_ok();
    if is_first && switch == Some(true) {
        log::warn(format_args!(
            "{VARIABLE}={text} is ignored; name a file, as in {VARIABLE}=trace.json"
        ));
    }
    setting == ON
}

pub(super) enum Track {
    ThisThread,
    /// The device of a stream.
    Device(u64),
}

/// A process's own timeline. Its file is opened for the first event.
#[derive(Default)]
pub(crate) struct Timeline(Mutex<Option<Writer>>);

struct Writer {
    file: File,
    /// Where [`END`] starts.
    position: u64,
    process: u32,
    threads: FxHashMap<ThreadId, u64>,
    devices: FxHashMap<u64, u64>,
}

/// Opens `path`, or a file beside it if another live process, such as the parent, writes there.
fn create(path: &Path) -> io::Result<File> {
    let file = (File::options().write(true).create(true).truncate(false)).open(path)?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return File::create(path.with_extension(format!("{}.json", std::process::id())));
    }
    file.set_len(0).map(|()| file)
}

impl Writer {
    fn open() -> io::Result<Self> {
        let path = PathBuf::from(settings::variable(VARIABLE).unwrap_or_default());
        Ok(Self {
            file: create(&path)?,
            position: 0,
            process: std::process::id(),
            threads: FxHashMap::default(),
            devices: FxHashMap::default(),
        })
    }

    fn write(&mut self, mut event: Value) -> io::Result<()> {
        event["pid"] = self.process.into();
        let before = if self.position == 0 { '[' } else { ',' };
        let text = format!("{before}\n{event}{END}");
        self.file.seek(SeekFrom::Start(self.position))?;
        self.file.write_all(text.as_bytes())?;
        self.position += (text.len() - END.len()) as u64;
        Ok(())
    }

    fn new_track(&mut self, name: &str) -> io::Result<u64> {
        // Viewers take the track whose number is the process's for its main thread.
        let track = u64::from(self.process) + (1 + self.threads.len() + self.devices.len()) as u64;
        self.write(
            json!({"ph": "M", "name": "thread_name", "tid": track, "args": {"name": name}}),
        )?;
        Ok(track)
    }

    fn track_of_this_thread(&mut self) -> io::Result<u64> {
        let thread = std::thread::current();
        if let Some(&track) = self.threads.get(&thread.id()) {
            return Ok(track);
        }
        let track = self.new_track(thread.name().unwrap_or("thread"))?;
        self.threads.insert(thread.id(), track);
        Ok(track)
    }
}

/// Runs `write` if there is a timeline. The first failure ends it, and the program goes on.
fn with_writer(write: impl FnOnce(&mut Writer) -> io::Result<()>) {
    if !is_on() {
        return;
    }
    let mut slot = lock(&Process::current().timeline.0);
    let written = match &mut *slot {
        Some(writer) => write(writer),
        None => Writer::open().and_then(|writer| write(slot.insert(writer))),
    };
    if let Err(cause) = written
        && SETTING.swap(OFF, Ordering::Relaxed) == ON
    {
        // The caller may hold the engine's lock, which rules a subscriber out.
        let path = settings::variable(VARIABLE).unwrap_or_default();
        log::warn_directly(format_args!("cannot write {VARIABLE}={path}: {cause}"));
    }
}

pub(super) fn name_device(stream: u64, name: impl Display) {
    with_writer(|writer| {
        let track = writer.new_track(&name.to_string())?;
        writer.devices.insert(stream, track);
        Ok(())
    });
}

/// `time` is in nanoseconds.
pub(super) fn add(track: Track, category: &str, name: &str, time: Range<u64>, arguments: Value) {
    with_writer(|writer| {
        let track = match track {
            Track::ThisThread => writer.track_of_this_thread()?,
            Track::Device(stream) => writer.devices.get(&stream).copied().unwrap_or_default(),
        };
        let [start, length] = [time.start, time.end - time.start].map(|time| time as f64 / 1e3);
        writer.write(json!({
            "ph": "X",
            "cat": category,
            "name": name,
            "tid": track,
            "ts": start,
            "dur": length,
            "args": arguments,
        }))
    });
}
