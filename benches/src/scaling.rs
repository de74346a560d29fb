//! How the runtime's own costs grow with the number of commands.

use std::time::Instant;

use wycl::{Buffer, Graph, Kernel, Queue, Tensor, UserEvent};

use crate::Result;
use crate::data::check;
use crate::tables::median;
use crate::work::ADD_ONE;

const REPEATS: usize = 5;

/// The resident memory of the process, where the system tells.
fn resident_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kibibytes = line.and_then(|line| line.split_whitespace().next()?.parse::<f64>().ok());
    kibibytes.map_or("unknown".into(), |kibibytes| {
        format!("{:.1} MiB", kibibytes / 1024.0)
    })
}

fn print_chains(queue: &Queue, kernel: &Kernel) -> Result<()> {
    println!(
        "| Dependent commands | Each, submit to completion | Resident memory at the last submit |\n|---|---|---|"
    );
    // The first chain warms the caches and the allocator up.
    for (position, commands) in [10_000, 10_000, 100_000, 1_000_000].into_iter().enumerate() {
        let x = Buffer::<f32>::new(16)?;
        let start = Instant::now();
        for _ in 0..commands {
            queue.parallel_for(16, kernel, x.read_write())?;
        }
        let memory = resident_memory();
        queue.wait()?;
        let each = start.elapsed() / commands;
        check(&Tensor::from_buffer(queue, &x)?, |_| commands as f32)?;
        if position > 0 {
            println!("| {commands} | {each:.2?} | {memory} |");
        }
    }
    Ok(())
}

/// Submits `count` commands on disjoint ranges. All are held, so the tracker can forget none.
fn held_ranges(queue: &Queue, kernel: &Kernel, x: &Buffer<f32>, count: usize) -> Result<f64> {
    let gate = UserEvent::new();
    let start = Instant::now();
    for range in 0..count {
        queue.submit(|group| {
            group.depends_on(&gate);
            group.parallel_for(2, kernel, x.read_write().range(4 * range, 2)?)
        })?;
    }
    let seconds = start.elapsed().as_secs_f64();
    gate.signal();
    queue.wait()?;
    Ok(seconds)
}

/// Builds, finalizes and replays a graph of `count` nodes on disjoint ranges.
fn graph(queue: &Queue, kernel: &Kernel, x: &Buffer<f32>, count: usize) -> Result<f64> {
    let start = Instant::now();
    let graph = Graph::new(queue.device())?;
    for range in 0..count {
        graph.add(|group| group.parallel_for(2, kernel, x.read_write().range(4 * range, 2)?))?;
    }
    queue.replay(&graph.finalize()?)?.wait()?;
    Ok(start.elapsed().as_secs_f64())
}

pub fn print(queue: &Queue) -> Result<()> {
    let kernel = Kernel::new(ADD_ONE)?;
    print_chains(queue, &kernel)?;
    println!("\n| Work | 10,000 | 100,000 | Growth |\n|---|---|---|---|");
    type Trial = fn(&Queue, &Kernel, &Buffer<f32>, usize) -> Result<f64>;
    let trials: [(&str, Trial); 2] = [
        (
            "submit held commands on disjoint ranges of one buffer",
            held_ranges,
        ),
        ("build, finalize and replay a graph of such nodes", graph),
    ];
    for (name, trial) in trials {
        let mut seconds = [Vec::new(), Vec::new()];
        for (size, count) in [10_000, 100_000]
            .into_iter()
            .enumerate()
            .cycle()
            .take(2 * REPEATS)
        {
            let x = Buffer::new(4 * count)?;
            seconds[size].push(trial(queue, &kernel, &x, count)?);
            check(&Tensor::from_buffer(queue, &x)?, |index| {
                f32::from(index % 4 < 2)
            })?;
        }
        let [few, many] = seconds.map(median);
        println!(
            "| {name} | {:.1} ms | {:.1} ms | {:.1} |",
            few * 1e3,
            many * 1e3,
            many / few
        );
    }
    Ok(())
}
