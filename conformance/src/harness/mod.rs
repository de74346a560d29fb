//! Runs the cases on the devices and reports.

mod case;
mod output;
mod table;

use std::num::NonZero;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Instant;

use clap::Parser;
use wycl::{Backend, Device};

use self::output::say;
pub use case::{Body, Case, Kind, Outcome, Stop, device_under_test, run_probe};

/// Set for a probe whose forked children are to have no server.
pub const NO_SERVER_VARIABLE: &str = "WYCL_CONFORMANCE_NO_SERVER";

/// Checks wycl's contract on each device and prints a table to attach to a bug report.
#[derive(Parser)]
#[command(name = "wycl-conformance")]
struct Options {
    /// Run only the cases whose name has one of these in it, such as host_07
    names: Vec<String>,
    /// Leave out the cases whose name has this in it
    #[arg(long, value_name = "NAME")]
    skip: Vec<String>,
    /// Run on this device, such as gpu, vulkan:0, or vulkan:adopted for an application's [default: all]
    #[arg(long, value_name = "FILTER")]
    device: Vec<String>,
    /// How many cases run at a time [default: one per core]
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// Print each case as it ends, with its time
    #[arg(long)]
    verbose: bool,
    #[arg(long, hide = true)]
    child: Option<String>,
    // `cargo test` passes these on.
    #[arg(long, short, hide = true)]
    quiet: bool,
    #[arg(long, hide = true, alias = "no-capture")]
    nocapture: bool,
}

/// The entry point of the command, and of the suite under `cargo test`.
pub fn main() -> ExitCode {
    if std::env::var_os(NO_SERVER_VARIABLE).is_none() {
        wycl::serve_forked_children();
    }
    let options = Options::parse();
    let outcome = match &options.child {
        Some(name) => match inventory::iter::<Case>().find(|case| case.name == name) {
            Some(case) => case.call(device_under_test),
            None => Err(Stop::Fail(format!("there is no case {name}"))),
        },
        None => run_suite(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Stop::Skip(reason)) => {
            say!("{reason}");
            ExitCode::from(case::SKIP_STATUS)
        }
        Err(Stop::Fail(reason)) => {
            output::complain(&reason);
            ExitCode::FAILURE
        }
    }
}

fn devices(options: &Options) -> Result<Vec<Device>, Stop> {
    if !options.device.is_empty() {
        return options
            .device
            .iter()
            .map(|filter| Ok(crate::application::select(filter)?))
            .collect();
    }
    let devices = Device::all()?;
    let is_ci = std::env::var_os("CI").is_some();
    if devices.is_empty()
        || is_ci
            && devices
                .iter()
                .all(|device| device.backend() == Backend::Host)
    {
        let reason = Device::select("gpu").err().map(|error| error.to_string());
        return Err(Stop::Fail(format!(
            "the suite needs a driver: {}",
            reason.unwrap_or_default()
        )));
    }
    Ok(devices)
}

fn run_suite(options: &Options) -> Outcome {
    let devices = devices(options)?;
    say!(
        "wycl {} on {} {}",
        env!("CARGO_PKG_VERSION"),
        std::env::consts::OS,
        std::env::consts::ARCH
    );
    for device in &devices {
        let aspects: Vec<_> = device
            .aspects()
            .iter()
            .map(|aspect| aspect.name())
            .collect();
        let subgroups = device.limits().subgroup_sizes;
        say!(
            "{device}: {}; {}; subgroups of {subgroups:?}",
            device.driver(),
            aspects.join(" ")
        );
    }
    let mut cases: Vec<_> = inventory::iter::<Case>()
        .filter(|case| case.kind != Kind::Probe)
        .collect();
    let untested = table::untested(&cases);
    let matches = |case: &Case, names: &[String]| {
        names
            .iter()
            .any(|name| case.name.contains(&name.to_lowercase().replace('-', "_")))
    };
    // Under `cargo test` a name may be meant for another crate, but in CI it would hide a gap.
    let is_known = |name: &&String| {
        cases
            .iter()
            .any(|case| matches(case, std::slice::from_ref(name)))
    };
    if let Some(name) = options.names.iter().find(|name| !is_known(name))
        && (std::env::var_os("CI").is_some() || std::env::var_os("CARGO").is_none())
    {
        return Err(Stop::Fail(format!("no case has {name:?} in its name")));
    }
    cases.retain(|case| {
        (options.names.is_empty() || matches(case, &options.names)) && !matches(case, &options.skip)
    });
    cases.sort_by_key(|case| case.name);

    let results = run_cases(options, &cases, &devices);
    say!("");
    table::print(&devices, &results, options.names.is_empty());
    let (mut failed, mut skipped) = (0, 0);
    for (case, device, outcome) in &results {
        match outcome {
            Ok(()) => {}
            Err(Stop::Skip(_)) => skipped += 1,
            Err(Stop::Fail(reason)) => {
                failed += 1;
                say!("\nFAIL {} on {}:\n{reason}", case.name, devices[*device]);
            }
        }
    }
    say!(
        "\n{} passed, {failed} failed, {skipped} skipped",
        results.len() - failed - skipped
    );
    if failed > 0 {
        Err(Stop::Fail(format!("{failed} failed")))
    } else if options.names.is_empty() && !untested.is_empty() {
        Err(Stop::Fail(format!("no case tests {}", untested.join(", "))))
    } else {
        Ok(())
    }
}

fn run_cases(
    options: &Options,
    cases: &[&'static Case],
    devices: &[Device],
) -> Vec<(&'static Case, usize, Outcome)> {
    case::capture_panics();
    let pending = Mutex::new(
        cases
            .iter()
            .flat_map(|&case| (0..devices.len()).map(move |device| (case, device))),
    );
    let work = || {
        let next = || pending.lock().ok()?.next();
        let run = |(case, device): (&'static Case, usize)| {
            let start = Instant::now();
            let outcome = case.run(&devices[device]);
            if options.verbose {
                let (seconds, filter) = (
                    start.elapsed().as_secs_f64(),
                    devices[device].filter_string(),
                );
                say!("{seconds:7.2} s  {filter:14} {}: {outcome:?}", case.name);
            }
            (case, device, outcome)
        };
        std::iter::from_fn(next).map(run).collect::<Vec<_>>()
    };
    let jobs = options
        .jobs
        .or(std::thread::available_parallelism().ok())
        .map_or(1, NonZero::get);
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("a case cannot unwind this far"))
            .collect()
    });
    results.sort_by_key(|(case, device, _)| (case.name, *device));
    results
}
