//! The command and the examples, run as a user runs them.

mod blur;
mod command;
mod tune;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

const WYCL: &str = env!("CARGO_BIN_EXE_wycl");

/// Loaders that are pointed at nothing find no driver.
#[cfg(target_os = "linux")]
const NO_DRIVERS: [(&str, &str); 3] = [
    ("VK_DRIVER_FILES", "no-such-driver.json"),
    ("VK_ICD_FILENAMES", "no-such-driver.json"),
    ("__EGL_VENDOR_LIBRARY_FILENAMES", "no-such-driver.json"),
];

#[derive(Debug)]
struct Ended {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ended {
    #[track_caller]
    fn passed(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    #[track_caller]
    fn failed(self, status: i32, words: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        assert_has(&self.stderr, words);
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

/// `program` with none of wycl's settings.
fn clean(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("WYCL_") {
            command.env_remove(name);
        }
    }
    command
}

fn run(command: &mut Command) -> Ended {
    let output = command.output().unwrap();
    Ended {
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

fn wycl(arguments: &str) -> Command {
    let mut command = clean(WYCL);
    command.args(arguments.split_whitespace());
    command
}

fn example(name: &str) -> Command {
    let path = (Path::new(WYCL).with_file_name("examples").join(name))
        .with_extension(std::env::consts::EXE_EXTENSION);
    assert!(path.exists(), "build the examples: `cargo test` does");
    clean(path)
}

fn devices() -> Vec<Value> {
    let listed = run(&mut wycl("devices --json")).passed().json();
    listed["devices"].as_array().unwrap().clone()
}

fn filters() -> Vec<String> {
    let filter = |device: &Value| device["filter"].as_str().unwrap().into();
    devices().iter().map(filter).collect()
}

fn empty_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

#[test]
fn quickstart_passes_on_every_device() {
    for filter in filters() {
        let ended = run(example("quickstart").env("WYCL_DEVICE_SELECTOR", &filter)).passed();
        let backend = filter.split(':').next().unwrap();
        assert_has(
            &ended.stdout,
            &[&format!("[{backend}:"), "matches the host"],
        );
    }
}

#[test]
fn a_closed_pipe_does_not_change_how_an_example_ends() {
    // Without arguments, `blur` fails.
    for (name, status) in [("quickstart", 0), ("blur", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = example(name);
        command.env("WYCL_DEVICE_SELECTOR", "host");
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(run(&mut command).status, Some(status), "{name}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_driver_quickstart_runs_on_the_cpu_and_says_why() {
    let ended = run(example("quickstart").envs(NO_DRIVERS)).passed();
    assert_has(&ended.stdout, &["[host:cpu:0]", "matches the host"]);
    assert_has(&ended.stderr, &["no GPU was found", "vulkan: no "]);

    let quiet = run(example("quickstart")
        .envs(NO_DRIVERS)
        .env("WYCL_LOG", "off"))
    .passed();
    assert!(!quiet.stderr.contains("wycl"), "{quiet:#?}");
}
