//! The command `wycl`. It lives in the library so that bindings can offer it too.

mod bench;
mod devices;
mod doctor;
mod output;
mod progress;
mod system;
mod tune;
mod workload;

use std::ffi::OsString;
use std::io::Write;

use clap::{Parser, Subcommand};
use serde_json::json;

use self::output::Output;

const FAILURE: u8 = 1;
const MISUSE: u8 = 2;

/// Lists, checks, measures and tunes the devices that wycl can use
#[derive(Parser)]
#[command(
    name = "wycl",
    version,
    after_help = "\
Environment:
  WYCL_DEVICE_SELECTOR  Leaves only some devices visible, as in vulkan:gpu or host
  WYCL_CACHE_DIR        The folder in which tune stores its winners
  WYCL_LOG              off, warn, debug or trace
  WYCL_TRACE            A file for a timeline that Perfetto opens"
)]
struct Arguments {
    /// Print one JSON object in place of text
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List each device with the filter that selects it, the default one first
    Devices {
        /// Also show vendors, aspects and limits
        #[arg(short, long)]
        verbose: bool,
    },
    /// Describe this system for a bug report, and test each device; exits 0 if all pass
    Doctor,
    /// Measure fill, copy, scan and matmul on one device
    Bench(bench::Options),
    /// Measure the variants of those kernels on one device, and store the fastest for all programs
    Tune(tune::Options),
}

/// Runs the command and returns its exit status. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { MISUSE } else { 0 };
        }
    };
    let mut output = Output::new(arguments.json);
    let has_passed = match arguments.command {
        Command::Devices { verbose } => devices::run(&mut output, verbose).map(|()| true),
        Command::Doctor => Ok(doctor::run(&mut output)),
        Command::Bench(options) => bench::run(&mut output, &options).map(|()| true),
        Command::Tune(options) => tune::run(&mut output, &options).map(|()| true),
    };
    let complain = |message: String| drop(writeln!(std::io::stderr(), "wycl: error: {message}"));
    if let Err(error) = &has_passed {
        complain(error.to_string());
        let code = format!("{:?}", error.code());
        output.field("error", json!({"code": code, "message": error.to_string()}));
    }
    let printed = output.finish();
    if let Err(cause) = &printed {
        complain(format!("cannot write the output: {cause}"));
    }
    match (has_passed, printed) {
        (Ok(true), Ok(())) => 0,
        _ => FAILURE,
    }
}
