//! What wycl tells its user: warnings, `WYCL_LOG` and the timeline of `WYCL_TRACE`.

use std::path::{Path, PathBuf};

use serde_json::Value;
use tracing_subscriber::filter::LevelFilter;
use wycl::{Aspect, Backend, Buffer, Device, ErrorCode, Kernel, Queue};

use super::ker::INCREMENT;
use crate::support::{Outcome, Stop, assert_error, device_under_test, run_probe, twin};

crate::cases!(
    log_each_level_adds_its_lines,
    log_a_subscriber_gets_the_lines,
    log_a_cap_on_loops_is_reported_once,
    log_the_timeline_has_commands_transfers_compiles_and_waits,
    log_a_timeline_in_use_is_left_alone,
    log_a_timeline_that_cannot_be_written_stops_nothing,
);
crate::cases!(probes: do_a_little_of_everything, work_under_a_subscriber, run_long_loops);

/// It would break a JSON string or a line of the log.
const NAME: &str = "a \"name\"\\\n]";

fn do_a_little_of_everything() -> Outcome {
    let queue = Queue::new(&device_under_test()?)?;
    let (data, kernel) = (Buffer::from_slice(&[1u32; 100])?, Kernel::new(INCREMENT)?);
    let event = queue.submit(|group| {
        group.set_name(NAME);
        group.parallel_for(100, &kernel, data.read_write())
    })?;
    // The timeline takes the device's times, which gives the event no profile.
    assert_error(event.profile(), ErrorCode::Invalid, &["profiling"]);
    queue.replay(&queue.record(|| queue.fill(data.write().range(0, 1)?, 2).map(drop))?)?;
    queue.submit(|group| group.host_task(|_| Ok(())))?;
    queue.wait()?;
    assert_eq!(data.to_vec()?, [2; 100]);
    Ok(())
}

fn log_each_level_adds_its_lines(device: &Device) -> Outcome {
    let marks = ["is ignored", "debug: compile: ", "trace: command: Fill"];
    for (level, expected) in [
        ("", [false, false, false]),
        ("loud", [true, false, false]),
        (" Debug\r", [false, true, false]),
        ("trace", [false, true, true]),
    ] {
        let said = run_probe("do_a_little_of_everything", device, &[("WYCL_LOG", level)])?.stderr;
        assert_eq!(marks.map(|mark| said.contains(mark)), expected, "{said}");
        assert!(!said.contains(NAME), "{said}");
    }
    Ok(())
}

fn work_under_a_subscriber() -> Outcome {
    // wycl has installed none of its own by now.
    device_under_test()?;
    (tracing_subscriber::fmt().with_max_level(LevelFilter::DEBUG)).init();
    do_a_little_of_everything()
}

fn log_a_subscriber_gets_the_lines(device: &Device) -> Outcome {
    for level in ["", "debug"] {
        let printed = run_probe("work_under_a_subscriber", device, &[("WYCL_LOG", level)])?;
        let places = [&printed.stdout, &printed.stderr].map(|text| text.contains("compile: "));
        assert_eq!(places, [true, false], "{}", printed.stderr);
    }
    Ok(())
}

fn run_long_loops() -> Outcome {
    let kernel = Kernel::new(
        "@group(0) @binding(0) var<storage, read_write> state: array<u32, 2>;
        @compute @workgroup_size(1) fn collatz() {
            var steps = 0u;
            var value = state[1];
            while steps < state[0] {
                value = select(value / 2, 3 * value + 1, value % 2 == 1);
                steps++;
            }
            state = array(steps, value);
        }",
    )?;
    let device = device_under_test()?;
    for device in [twin(&device), device] {
        let (queue, state) = (Queue::new(&device)?, Buffer::from_slice(&[70_000u32, 27])?);
        queue.parallel_for(1, &Kernel::new(INCREMENT)?, state.write().range(1, 1)?)?;
        queue.single_task(&kernel, state.read_write())?;
        println!("steps {}", state.to_vec()?[0]);
    }
    Ok(())
}

fn log_a_cap_on_loops_is_reported_once(device: &Device) -> Outcome {
    let printed = run_probe("run_long_loops", device, &[("WYCL_LOG", "")])?;
    let is_capped = !printed.stdout.contains("steps 70000");
    let warnings = (printed.stderr.lines()).filter(|line| line.contains("has a loop"));
    let names_the_kernel = Vec::from_iter(warnings.map(|line| line.contains("`collatz`")));
    assert_eq!(
        names_the_kernel,
        vec![true; is_capped.into()],
        "{}{}",
        printed.stdout,
        printed.stderr
    );
    Ok(())
}

/// An empty folder that is removed with this.
struct Folder(PathBuf);

impl Folder {
    fn new() -> std::io::Result<Self> {
        let path = std::env::temp_dir().join(format!("wycl-{:x}", fastrand::u64(..)));
        std::fs::create_dir(&path).map(|()| Self(path))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// Returns what went to standard error.
fn trace_into(path: &Path, device: &Device) -> Result<String, Stop> {
    let variables = [("WYCL_TRACE", &*path.to_string_lossy()), ("WYCL_LOG", "")];
    Ok(run_probe("do_a_little_of_everything", device, &variables)?.stderr)
}

fn read_events(path: &Path) -> Result<Vec<Value>, Stop> {
    Ok(serde_json::from_slice(&std::fs::read(path)?)?)
}

fn log_the_timeline_has_commands_transfers_compiles_and_waits(device: &Device) -> Outcome {
    let folder = Folder::new()?;
    let path = folder.0.join("trace.json");
    std::fs::write(&path, "an older and longer trace ".repeat(10_000))?;
    trace_into(&path, device)?;
    let events = read_events(&path)?;
    let of = |category| events.iter().filter(move |event| event["cat"] == category);
    let sorted = |category, field| {
        let mut values = Vec::from_iter(of(category).map(|event| event.pointer(field).cloned()));
        values.sort_by_key(|value| format!("{value:?}"));
        Value::from(values)
    };
    let track = |event: &Value| {
        let is_its_name = |other: &&Value| other["ph"] == "M" && other["tid"] == event["tid"];
        (events.iter().find(is_its_name)).map(|other| other["args"]["name"].clone())
    };
    for event in events.iter().filter(|event| event["ph"] != "M") {
        let has_times = event["ts"].is_number() && event["dur"].is_number();
        assert!(has_times && track(event).is_some(), "{event}");
    }
    assert!(of("compile").count() > 0 && of("wait").count() > 0);
    let commands = Value::from(["Fill", "HostTask", NAME]);
    assert_eq!(sorted("command", "/name"), commands);
    let moved = match device.backend() {
        Backend::Host => vec![],
        _ => vec![400, 400],
    };
    assert_eq!(sorted("transfer", "/args/bytes"), Value::from(moved));
    if device.has(Aspect::Profiling) {
        assert_eq!(sorted("device", "/name"), Value::from(["Graph", NAME]));
        assert!(of("device").all(|event| track(event) == Some(device.to_string().into())));
    }
    Ok(())
}

fn log_a_timeline_in_use_is_left_alone(device: &Device) -> Outcome {
    let folder = Folder::new()?;
    let path = folder.0.join("trace.json");
    std::fs::write(&path, "the parent's")?;
    let in_use = std::fs::File::open(&path)?;
    in_use.lock()?;
    trace_into(&path, device)?;
    drop(in_use);
    assert_eq!(std::fs::read_to_string(&path)?, "the parent's");
    let mut files = std::fs::read_dir(&folder.0)?.flatten().map(|it| it.path());
    let beside = files.find(|other| *other != path).expect("a second file");
    let process = &read_events(&beside)?[0]["pid"];
    assert_eq!(beside, folder.0.join(format!("trace.{process}.json")));
    Ok(())
}

fn log_a_timeline_that_cannot_be_written_stops_nothing(device: &Device) -> Outcome {
    let folder = Folder::new()?;
    for (path, words) in [
        (folder.0.join("missing/trace.json"), "cannot write"),
        ("1".into(), "name a file"),
    ] {
        let said = trace_into(&path, device)?;
        assert_eq!(said.matches(words).count(), 1, "{said}");
    }
    Ok(())
}
