//! Seeded random kernels give the same bits on every device as on the CPU device.

mod expression;
mod program;
mod statement;

use std::ops::Range;

use wycl::testing::LogicalDevice;
use wycl::{Buffer, Device, Kernel, NdRange, Queue};

use self::program::{COUNTERS, INPUTS, Program};
use crate::support::{Outcome, Stop};

crate::cases!(kernels_random_programs_agree_with_the_cpu_device);

/// A number of kernels, or a range of seeds such as `700..701`.
const SEEDS_VARIABLE: &str = "WYCL_CONFORMANCE_KERNELS";
const DEFAULT_SEEDS: Range<u64> = 0..40;

fn seeds() -> Result<Range<u64>, Stop> {
    let Ok(text) = std::env::var(SEEDS_VARIABLE) else {
        return Ok(DEFAULT_SEEDS);
    };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    Ok(first.parse()?..end.parse()?)
}

/// Each invocation's result, and then the counters.
fn run(queue: &Queue, kernel: &Kernel, program: &Program) -> wycl::Result<Vec<u32>> {
    let input = Buffer::from_slice(&[&[0][..], &program.input].concat())?;
    let results = Buffer::<u32>::new(program.invocations)?;
    let counters = Buffer::<u32>::new(COUNTERS)?;
    let arguments = (
        program.seed as u32,
        input.read().range(1, INPUTS)?,
        results.read_write(),
        counters.read_write(),
    );
    let launch = match program.group {
        Some(size) => {
            queue.parallel_for(NdRange::new(program.invocations, size), kernel, arguments)
        }
        None => queue.parallel_for(program.invocations, kernel, arguments),
    };
    launch?.wait()?;
    Ok([results.to_vec()?, counters.to_vec()?].concat())
}

/// The reference runs in checking mode, so the kernels also show that it reports nothing false.
fn kernels_random_programs_agree_with_the_cpu_device(device: &Device) -> Outcome {
    let reference = LogicalDevice::like(&Device::select("host")?)
        .check(true)
        .build();
    let (ours, theirs) = (Queue::new(&reference)?, Queue::new(device)?);
    let mut failures = Vec::new();
    for seed in seeds()? {
        let program = Program::generate(seed, &device.aspects());
        let outcome = Kernel::new(&program.source).and_then(|kernel| {
            Ok((
                run(&ours, &kernel, &program)?,
                run(&theirs, &kernel, &program)?,
            ))
        });
        let fault = match outcome {
            Err(error) => error.to_string(),
            Ok((expected, found)) => match expected.iter().zip(&found).position(|(a, b)| a != b) {
                Some(at) => format!("word {at} is {}, not {}", found[at], expected[at]),
                None => continue,
            },
        };
        failures.push((seed, fault, program.source));
    }
    let Some((seed, fault, source)) = failures.iter().min_by_key(|(.., source)| source.len())
    else {
        return Ok(());
    };
    let all: Vec<_> = failures.iter().map(|(seed, ..)| seed).collect();
    Err(Stop::Fail(format!(
        "seeds {all:?} fail; with {SEEDS_VARIABLE}={seed}..{}, {fault} in\n{source}",
        seed + 1
    )))
}
