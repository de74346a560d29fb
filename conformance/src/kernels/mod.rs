//! Seeded random kernels give the same bits on every device as on the CPU device.

mod expression;
mod program;
mod statement;

use std::ops::Range;
use std::time::{Duration, Instant};

use wycl::testing::LogicalDevice;
use wycl::{Buffer, Device, Kernel, NdRange, Queue};

use self::expression::{Scalar, Type};
use self::program::{COUNTERS, INPUTS, Program};
use crate::support::{Outcome, Stop};

crate::cases!(
    kernels_each_operation_agrees_with_the_cpu_device,
    kernels_random_programs_agree_with_the_cpu_device
);

/// A number of kernels, or a range of seeds such as `700..701`.
const SEEDS_VARIABLE: &str = "WYCL_CONFORMANCE_KERNELS";
const DEFAULT_SEEDS: Range<u64> = 0..40;
const SHRINKING_TIME: Duration = Duration::from_secs(10);

fn seeds() -> Result<Range<u64>, Stop> {
    let Ok(text) = std::env::var(SEEDS_VARIABLE) else {
        return Ok(DEFAULT_SEEDS);
    };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    let seeds = first.parse()?..end.parse()?;
    assert!(
        !Range::is_empty(&seeds),
        "{SEEDS_VARIABLE}={text} names no seed"
    );
    Ok(seeds)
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

/// A device beside the CPU device in checking mode, which also shows that it reports nothing false.
struct Comparison {
    reference: Queue,
    queue: Queue,
}

impl Comparison {
    fn new(device: &Device) -> Result<Self, Stop> {
        let host =
            Device::select("host").map_err(|_| Stop::Skip("the CPU device is hidden".into()))?;
        let reference = LogicalDevice::like(&host).check(true).build();
        Ok(Self {
            reference: Queue::new(&reference)?,
            queue: Queue::new(device)?,
        })
    }

    /// The words that differ.
    fn differences(&self, program: &Program) -> wycl::Result<Vec<usize>> {
        let kernel = Kernel::new(&program.source)?;
        let expected = run(&self.reference, &kernel, program)?;
        let found = run(&self.queue, &kernel, program)?;
        Ok((0..found.len())
            .filter(|&at| found[at] != expected[at])
            .collect())
    }

    /// Drops the statements that the difference does not need, for as long as it has patience.
    fn shrink(&self, program: &mut Program) {
        let deadline = Instant::now() + SHRINKING_TIME;
        let source = program.source.clone();
        let mut lines: Vec<_> = source.lines().collect();
        for at in (0..lines.len()).rev() {
            let line = lines[at];
            // Without one of these a kernel could race or never end.
            let is_vital = ["Barrier", "break", "i = id", "{", "}"]
                .iter()
                .any(|word| line.contains(word));
            if is_vital || Instant::now() > deadline {
                continue;
            }
            lines.remove(at);
            program.source = lines.join("\n");
            if !self
                .differences(program)
                .is_ok_and(|words| !words.is_empty())
            {
                lines.insert(at, line);
            }
        }
        program.source = lines.join("\n");
    }
}

fn kernels_each_operation_agrees_with_the_cpu_device(device: &Device) -> Outcome {
    let comparison = Comparison::new(device)?;
    let usable = |scalar: &Scalar| scalar.aspect.is_none_or(|aspect| device.has(aspect));
    let scalars: Vec<_> = Scalar::ALL.into_iter().filter(usable).collect();
    let mut wrong = Vec::new();
    for (&scalar, len) in scalars.iter().flat_map(|scalar| [(scalar, 1), (scalar, 3)]) {
        let ty = Type { scalar, len };
        let (program, names) = Program::of_operations(ty, &scalars);
        let words = comparison.differences(&program)?;
        wrong.extend(
            words
                .iter()
                .map(|word| format!("{} on {ty}", names[word / INPUTS])),
        );
    }
    wrong.dedup();
    assert!(wrong.is_empty(), "these differ: {}", wrong.join("; "));
    Ok(())
}

fn kernels_random_programs_agree_with_the_cpu_device(device: &Device) -> Outcome {
    let comparison = Comparison::new(device)?;
    let mut failures = Vec::new();
    for seed in seeds()? {
        let program = Program::generate(seed, &device.aspects());
        match comparison.differences(&program) {
            Ok(words) if words.is_empty() => {}
            Ok(_) => failures.push(program),
            Err(error) => {
                return Err(Stop::Fail(format!(
                    "seed {seed}: {error} in\n{}",
                    program.source
                )));
            }
        }
    }
    let all: Vec<_> = failures.iter().map(|program| program.seed).collect();
    let Some(shortest) = failures
        .iter_mut()
        .min_by_key(|program| program.source.len())
    else {
        return Ok(());
    };
    comparison.shrink(shortest);
    let Program { seed, source, .. } = shortest;
    Err(Stop::Fail(format!(
        "seeds {all:?} differ; {SEEDS_VARIABLE}={seed}..{} comes down to\n{source}",
        *seed + 1
    )))
}
