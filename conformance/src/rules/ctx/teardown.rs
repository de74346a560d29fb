//! Ending in any order, and running for a long time.

use std::any::Any;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use wycl::testing::lose_device;
use wycl::{Backend, Buffer, DType, Device, Graph, Kernel, Queue, Result, Tensor, UserEvent};

use super::process::need_linux;
use crate::rules::ker::INCREMENT;
use crate::support::{
    Outcome, device_under_test, heap_bytes, is_adopted, need_own, report, run_probe, setting,
    trials, twin,
};

crate::cases!(
    ctx_03_a_process_ends_well_in_any_order,
    ctx_03_devices_open_and_close_while_other_drivers_load,
);
crate::cases!(isolated: ctx_03_a_long_run_levels_off);
crate::cases!(probes: end_in_a_seeded_order, load_drivers_among_devices);

const SEED_VARIABLE: &str = "WYCL_TEARDOWN_SEED";

fn end_in_a_seeded_order() -> Outcome {
    let seed = setting(SEED_VARIABLE)?.unwrap_or(0);
    let mut rng = fastrand::Rng::with_seed(seed);
    let device = twin(&device_under_test()?);
    device.set_recovery(rng.bool() && !is_adopted(&device))?;
    let (queue, kernel) = (Queue::new(&device)?, Kernel::new(INCREMENT)?);
    let (data, gated, gate) = (
        Buffer::<u32>::new(1 << 18)?,
        Buffer::<u32>::new(8)?,
        UserEvent::new(),
    );
    let graph = Graph::new(&device)?;
    graph.add(|group| group.parallel_for(data.len(), &kernel, data.read_write()))?;
    let executable = graph.finalize()?;
    let held = queue.submit(|group| {
        group.depends_on(&gate);
        group.fill(gated.write(), 1)
    })?;
    let replays: Vec<_> = (0..rng.u8(1..20))
        .map(|_| queue.replay(&executable))
        .collect::<Result<_>>()?;
    let view = Box::pin(data.read().host_async());
    let tensor = Tensor::from_buffer(&queue, &data)?;
    if rng.bool() {
        let device = device.clone();
        // A new text gets past every cache of shaders.
        let source = INCREMENT.replace("+= 1", &format!("+= {}u", std::process::id()));
        std::thread::spawn(move || Kernel::new(&source)?.build(&device));
    }
    if rng.u8(..3) == 0 && device.backend() != Backend::Host {
        lose_device(&device)?;
    }
    macro_rules! boxed {
        ($($thing:ident)*) => { vec![$(Box::new($thing) as Box<dyn Any + Send>),*] };
    }
    let mut things =
        boxed!(device queue kernel data gated gate graph executable held replays view tensor);
    rng.shuffle(&mut things);
    let forgets = rng.bool();
    for thing in things {
        match rng.u8(..4) {
            0 if forgets => std::mem::forget(thing),
            1 => drop(std::thread::spawn(move || drop(thing))),
            _ => drop(thing),
        }
    }
    std::thread::sleep(std::time::Duration::from_millis(
        rng.u64(..3) * rng.u64(..30),
    ));
    match rng.bool() {
        true => std::process::exit(0),
        false => Ok(()),
    }
}

fn ctx_03_a_process_ends_well_in_any_order(device: &Device) -> Outcome {
    let (first, count) = (setting(SEED_VARIABLE)?.unwrap_or(0), trials(5)?);
    for seed in first..first + count {
        let variables = [(SEED_VARIABLE, &seed.to_string()[..])];
        let stderr = run_probe("end_in_a_seeded_order", device, &variables)?.stderr;
        assert!(!stderr.contains("panicked"), "seed {seed}: {stderr}");
    }
    report(format_args!(
        "{count} processes on {device} ended with status 0"
    ));
    Ok(())
}

/// Selecting a device loads only its own backend, and listing all devices the others.
fn load_drivers_among_devices() -> Outcome {
    const THREADS: usize = 4;
    let (device, kernel) = (device_under_test()?, Kernel::new(INCREMENT)?);
    let (start, has_loaded) = (Barrier::new(THREADS + 1), AtomicBool::new(false));
    let use_a_twin = || -> Result<()> {
        let (queue, data) = (Queue::new(&twin(&device))?, Buffer::from_slice(&[6u32])?);
        queue.parallel_for(1, &kernel, data.read_write())?;
        assert_eq!(data.to_vec()?, [7]);
        Ok(())
    };
    let work = || {
        let first = use_a_twin();
        start.wait();
        while !has_loaded.load(Relaxed) {
            use_a_twin()?;
        }
        first
    };
    std::thread::scope(|scope| {
        let threads = [(); THREADS].map(|()| scope.spawn(work));
        start.wait();
        let all = Device::all();
        has_loaded.store(true, Relaxed);
        assert!(all?.contains(&device));
        for thread in threads {
            thread.join().expect("it does not panic")?;
        }
        Ok(())
    })
}

fn ctx_03_devices_open_and_close_while_other_drivers_load(device: &Device) -> Outcome {
    need_own(device)?;
    let count = trials(2)?;
    for _ in 0..count {
        run_probe("load_drivers_among_devices", device, &[])?;
    }
    report(format_args!("{count} processes on {device} did not hang"));
    Ok(())
}

/// The bytes on the heap, resident and on the device, the threads and the descriptors.
fn resources(device: &Device) -> std::io::Result<[u64; 5]> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let field = |name| {
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        line.and_then(|line| line.split_whitespace().next()?.parse().ok())
            .expect("Linux has it")
    };
    let descriptors = std::fs::read_dir("/proc/self/fd")?.count() as u64;
    let resident: u64 = field("VmRSS:");
    Ok([
        heap_bytes() as u64,
        resident << 10,
        device.memory_usage().held,
        field("Threads:"),
        descriptors,
    ])
}

fn ctx_03_a_long_run_levels_off(device: &Device) -> Outcome {
    need_linux()?;
    const ROUND: u64 = 100;
    let rounds = trials(8000)?.div_ceil(2 * ROUND).max(8);
    for recovers in [false, true] {
        let device = twin(device);
        device.set_recovery(recovers && !is_adopted(&device))?;
        device.set_journal_size(64 << 10);
        let (queue, kernel) = (Queue::new(&device)?, Kernel::new(INCREMENT)?);
        let total = Buffer::<u32>::new(64)?;
        let graph = Graph::new(&device)?;
        graph.add(|group| group.parallel_for(64, &kernel, total.read_write()))?;
        let (executable, sums) = (graph.finalize()?, Tensor::from_buffer(&queue, &total)?);
        let mut levels = Vec::new();
        for round in 1..=rounds {
            for step in 0..(ROUND as usize - 1) / 3 {
                queue.replay(&executable)?;
                let temporary = Tensor::zeros(&queue, DType::U32, &[1 + step, 64])?;
                sums.broadcast_to(temporary.shape())?.copy_to(&temporary)?;
                let upload = Buffer::from_slice(&[1u32; 64])?;
                queue.parallel_for(64, &kernel, upload.read_write())?;
            }
            queue.submit(|group| {
                let total = group.require(total.read());
                group.host_task(move |task| {
                    assert_eq!(u64::from(task.access(total)?[0]), round * 33);
                    Ok(())
                })
            })?;
            queue.wait()?;
            if round % (rounds / 4) == 0 {
                levels.push(resources(&device)?);
            }
        }
        let commands = rounds * ROUND;
        report(format_args!(
            "{commands} commands, recovery {recovers}, by quarters: {levels:?}"
        ));
        let slack = [256 << 10, 16 << 20, 1 << 20, 2, 0];
        let (early, last) = (&levels[..2], levels[levels.len() - 1]);
        let is_level =
            |index: usize| last[index] <= early[0][index].max(early[1][index]) + slack[index];
        assert!((0..slack.len()).all(is_level), "{levels:?}");
    }
    Ok(())
}
