//! Cases, and how one is run.

use std::cell::RefCell;
use std::io::Read;
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use wycl::Device;

/// A case that takes longer has hung.
const TIME_LIMIT: Duration = Duration::from_secs(600);

/// The exit status of a child whose case was skipped.
pub const SKIP_STATUS: u8 = 77;

/// Why a case did not pass. Any error converts to it, and a panic counts too.
#[derive(Clone, Debug)]
pub enum Stop {
    Fail(String),
    Skip(String),
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Fail(format!("{error:?}"))
    }
}

pub type Outcome = Result<(), Stop>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Runs on each device, beside other cases.
    Shared,
    /// Runs on each device in a process of its own, since it changes or watches the whole process.
    Isolated,
    /// No case by itself: a program that a case starts with [`run_probe`].
    Probe,
}

pub enum Body {
    OnDevice(fn(&Device) -> Outcome),
    /// Gets no device, so nothing has touched wycl before it.
    Bare(fn() -> Outcome),
}

pub struct Case {
    pub name: &'static str,
    pub kind: Kind,
    pub body: Body,
}

inventory::collect!(Case);

/// Registers functions as cases: `cases!(a, b)`, `cases!(isolated: a)` or `cases!(probes: a)`.
#[macro_export]
#[doc(hidden)]
macro_rules! cases {
    (isolated: $($name:ident),+ $(,)?) => { $crate::cases!(@ Isolated OnDevice $($name)+); };
    (probes: $($name:ident),+ $(,)?) => { $crate::cases!(@ Probe Bare $($name)+); };
    ($($name:ident),+ $(,)?) => { $crate::cases!(@ Shared OnDevice $($name)+); };
    (@ $kind:ident $body:ident $($name:ident)+) => {$(
        inventory::submit! {
            $crate::harness::Case {
                name: stringify!($name),
                kind: $crate::harness::Kind::$kind,
                body: $crate::harness::Body::$body($name),
            }
        }
    )+};
}

thread_local! {
    static LAST_PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Keeps panics for the report instead of printing them, since some cases cause them on purpose.
pub fn capture_panics() {
    std::panic::set_hook(Box::new(|panic| {
        drop(LAST_PANIC.try_with(|last| last.replace(panic.to_string())))
    }));
}

impl Case {
    pub fn run(&'static self, device: &Device) -> Outcome {
        if self.kind == Kind::Isolated {
            let output = run_child(self.name, device, &[])?;
            let said = format!(
                "{}{}",
                String::from_utf8_lossy(&output.stdout),
                String::from_utf8_lossy(&output.stderr)
            );
            return match output.status.code() {
                Some(0) => {
                    // Validation layers report on the child's streams.
                    super::output::write(format_args!("{said}"));
                    Ok(())
                }
                Some(code) if code == i32::from(SKIP_STATUS) => Err(Stop::Skip(
                    String::from_utf8_lossy(&output.stdout).trim().into(),
                )),
                _ => Err(Stop::Fail(format!("{}: {said}", output.status))),
            };
        }
        let (report, outcome) = mpsc::channel();
        let device = device.clone();
        std::thread::Builder::new()
            .name(self.name.into())
            .spawn(move || {
                let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    self.call(|| Ok(device))
                }));
                report.send(outcome.unwrap_or_else(|_| Err(Stop::Fail(LAST_PANIC.take()))))
            })?;
        outcome
            .recv_timeout(TIME_LIMIT)
            .unwrap_or_else(|_| Err(hung()))
    }

    pub fn call(&self, device: impl FnOnce() -> wycl::Result<Device>) -> Outcome {
        match self.body {
            Body::OnDevice(body) => body(&device()?),
            Body::Bare(body) => body(),
        }
    }
}

fn hung() -> Stop {
    Stop::Fail(format!("still running after {TIME_LIMIT:?}"))
}

/// The variable in which a child finds the filter of the device under test.
pub const DEVICE_VARIABLE: &str = "WYCL_CONFORMANCE_DEVICE";

fn run_child(name: &str, device: &Device, variables: &[(&str, &str)]) -> Result<Output, Stop> {
    let mut child = Command::new(std::env::current_exe()?)
        .args(["--child", name])
        .env(DEVICE_VARIABLE, device.filter_string())
        .envs(variables.iter().copied())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    fn drain(stream: Option<impl Read + Send + 'static>) -> std::thread::JoinHandle<Vec<u8>> {
        std::thread::spawn(|| {
            let mut bytes = Vec::new();
            stream.map(|mut stream| stream.read_to_end(&mut bytes));
            bytes
        })
    }
    let streams = [drain(child.stdout.take()), drain(child.stderr.take())];
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > TIME_LIMIT {
            child.kill()?;
            return Err(hung());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let [stdout, stderr] = streams.map(|stream| stream.join().unwrap_or_default());
    Ok(Output {
        status: child.wait()?,
        stdout,
        stderr,
    })
}

/// What a probe printed.
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

/// Runs the probe `name` in a new process with `variables` set. It must exit with status 0.
pub fn run_probe(name: &str, device: &Device, variables: &[(&str, &str)]) -> Result<Printed, Stop> {
    let output = run_child(name, device, variables)?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if !output.status.success() {
        return Err(Stop::Fail(format!(
            "the probe {name} ended with {}: {stdout}{stderr}",
            output.status
        )));
    }
    Ok(Printed { stdout, stderr })
}

/// In a probe: the device that its case was given.
pub fn device_under_test() -> wycl::Result<Device> {
    crate::application::select(&std::env::var(DEVICE_VARIABLE).unwrap_or_default())
}
