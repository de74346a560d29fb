//! The suite's command, run as a user runs it.

use std::process::Command;

fn suite(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wycl-conformance"));
    command.args(["--device", "host"]).args(arguments);
    command
}

#[test]
fn with_a_closed_pipe_the_status_gives_the_verdict() {
    for (arguments, status) in [(["buf_01", "--verbose"], 0), (["--device", "nonsense"], 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = suite(&arguments);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_failure() {
    let full = std::fs::File::options().write(true).open("/dev/full");
    let ended = suite(&["buf_01"]).stdout(full.unwrap()).output().unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("cannot write the report"));
}
