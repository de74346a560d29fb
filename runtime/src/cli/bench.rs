//! `wycl bench`.

use std::time::{Duration, Instant};

use clap::builder::RangedU64ValueParser;
use serde_json::json;

use super::devices;
use super::output::Output;
use super::workload::{Operation, Sizes, Workload};
use crate::{Device, DeviceType, Queue, Result};

const ROUNDS: usize = 5;
/// A round repeats an operation for about this long, which hides the latency of the one wait.
const ROUND_TIME: Duration = Duration::from_millis(40);

#[derive(clap::Args)]
pub(super) struct Options {
    /// A filter from `wycl devices`, or gpu or cpu [default: the default device]
    #[arg(short, long, value_name = "FILTER")]
    device: Option<String>,
    /// The 32-bit elements of fill, copy and scan [default: to suit the device]
    #[arg(long, value_name = "COUNT", value_parser = up_to(1 << 30))]
    elements: Option<usize>,
    /// The side of matmul's square f32 matrices [default: to suit the device]
    #[arg(long, value_name = "COUNT", value_parser = up_to(1 << 14))]
    side: Option<usize>,
}

pub(super) fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

/// By default past the caches, but done in seconds.
pub(super) fn sizes(device: &Device, elements: Option<usize>, side: Option<usize>) -> Sizes {
    let usual = match device.device_type() {
        DeviceType::DiscreteGpu => (1 << 26, 4096),
        DeviceType::Software => (1 << 22, 512),
        _ => (1 << 24, 1024),
    };
    Sizes {
        elements: elements.unwrap_or(usual.0),
        side: side.unwrap_or(usual.1),
    }
}

pub(super) fn run(output: &mut Output, options: &Options) -> Result<()> {
    let device = (options.device.as_deref()).map_or_else(Device::select_default, Device::select)?;
    output.line(devices::headline(&device));
    output.field("device", devices::to_json(&device));
    output.field("optimized", !cfg!(debug_assertions));
    if cfg!(debug_assertions) {
        output.line("This is a debug build; a release build is faster.");
    }
    let queue = Queue::new(&device)?;
    let sizes = sizes(&device, options.elements, options.side);
    let Sizes { elements, side } = sizes;
    let mut results = Vec::new();
    for operation in Operation::ALL {
        let time = measure(&Workload::new(&queue, operation, sizes)?)?;
        let (work, size, unit) = match operation {
            Operation::Fill => (4.0 * elements as f64, elements, "GB/s"),
            Operation::Copy | Operation::Scan => (8.0 * elements as f64, elements, "GB/s"),
            Operation::Matmul | Operation::HalfMatmul => {
                (2.0 * (side as f64).powi(3), side, "GFLOP/s")
            }
        };
        let shape = match operation {
            Operation::Matmul => format!("{side} x {side} f32"),
            _ => format!("{elements} i32"),
        };
        let (name, seconds) = (operation.name(), time.as_secs_f64());
        let rate = work / seconds / 1e9;
        output.line(format_args!(
            "  {name:<7} {shape:>17} {time:>10.2?} {rate:>10.2} {unit}"
        ));
        results.push(
            json!({"name": name, "size": size, "seconds": seconds, "rate": rate, "unit": unit}),
        );
    }
    output.field("results", results);
    Ok(())
}

/// The median time of one operation, from submit to completion. The result is checked.
pub(super) fn measure(workload: &Workload) -> Result<Duration> {
    let time = |repeats| {
        let start = Instant::now();
        workload.run(repeats).map(|()| start.elapsed() / repeats)
    };
    // The first run compiles and uploads.
    time(1)?;
    let repeats = (ROUND_TIME.div_duration_f64(time(1)?) as u32).clamp(1, 1000);
    let mut times: Vec<_> = (0..ROUNDS).map(|_| time(repeats)).collect::<Result<_>>()?;
    times.sort();
    workload.verify()?;
    Ok(times[ROUNDS / 2])
}
