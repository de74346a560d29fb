//! Children that are forked before and after wycl's first use.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use wycl::{Backend, Buffer, Device, ErrorCode, Graph, Kernel, Queue, Result, UserEvent};

use super::process::{compute_on, has_loaded_a_driver, need_linux};
use crate::rules::ker::INCREMENT;
use crate::support::{Outcome, Stop, assert_error, device_under_test, run_probe};

crate::cases!(
    ctx_04_a_child_forked_before_first_use_has_every_device,
    fork_inherited_objects_give_forked,
    fork_a_child_of_a_busy_parent_gets_the_cpu_device,
);
crate::cases!(probes: fork_before_first_use, fork_with_live_objects, fork_while_busy);

/// Runs `child` in a forked process, which ends through `exit` as a program does. A child that
/// hangs is ended by its own alarm.
fn in_child(child: impl FnOnce() -> Outcome) -> Outcome {
    // SAFETY: the C library keeps its allocator usable in a child; that wycl does is under test.
    let pid = unsafe { libc::fork() };
    if pid < 0 {
        return Err(std::io::Error::last_os_error().into());
    }
    if pid == 0 {
        // SAFETY: it only sets a timer.
        unsafe { libc::alarm(120) };
        let outcome = catch_unwind(AssertUnwindSafe(child));
        if let Ok(Err(stop)) = &outcome {
            eprintln!("{stop:?}");
        }
        std::process::exit(i32::from(!matches!(outcome, Ok(Ok(())))));
    }
    let mut status = -1;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(pid, &mut status, 0) };
    match status {
        0 => Ok(()),
        _ => Err(Stop::Fail(format!(
            "the child ended with the status {status:#x}"
        ))),
    }
}

fn fork_before_first_use() -> Outcome {
    assert_eq!(std::fs::read_dir("/proc/self/task")?.count(), 1);
    assert!(!has_loaded_a_driver()?);
    let compute = || Ok(compute_on(&device_under_test()?)?);
    in_child(compute)?;
    // Nor does work on the host alone keep a child from the drivers.
    Buffer::<u32>::new(1)?.host_read_write()?[0] = 1;
    in_child(compute)?;
    compute()
}

fn ctx_04_a_child_forked_before_first_use_has_every_device(device: &Device) -> Outcome {
    need_linux()?;
    run_probe("fork_before_first_use", device, &[]).map(drop)
}

fn fork_with_live_objects() -> Outcome {
    let device = device_under_test()?;
    let (queue, kernel) = (Queue::new(&device)?, Kernel::new(INCREMENT)?);
    let (data, gate) = (Buffer::from_slice(&[1u32; 8])?, UserEvent::new());
    let graph = Graph::new(&device)?;
    graph.add(|group| group.parallel_for(8, &kernel, data.read_write()))?;
    let executable = graph.finalize()?;
    queue.replay(&executable)?.wait()?;
    let held = queue.submit(|group| {
        group.depends_on(&gate);
        group.replay(&executable)
    })?;
    let (stored, result) = std::sync::mpsc::channel();
    data.set_write_back(move |values| stored.send(values.to_vec()).expect("the parent listens"));

    let mut inherited = Some((device, queue, data, gate, graph, executable, held));
    in_child(|| {
        let (device, queue, data, gate, graph, executable, held) =
            inherited.take().expect("set above");
        let cpu = Device::select("cpu")?;
        let (own_queue, own_data) = (Queue::new(&cpu)?, Buffer::<u32>::new(8)?);
        gate.signal();
        for outcome in [
            Queue::new(&device).map(drop),
            queue.fill(own_data.write(), 1).map(drop),
            queue.wait(),
            data.to_vec().map(drop),
            data.host_read_write().map(drop),
            data.close(),
            held.wait(),
            pollster::block_on(held.clone().into_future()),
            graph.finalize().map(drop),
            own_queue.fill(data.write(), 1).map(drop),
            own_queue.replay(&executable).map(drop),
            own_queue
                .submit(|group| group.barrier_after(&[gate.event()]))
                .map(drop),
        ] {
            assert_error(outcome, ErrorCode::Forked, &["fork"]);
        }
        if device.backend() != Backend::Host {
            assert_eq!(Device::all()?, std::slice::from_ref(&cpu));
            assert_error(Device::select("gpu"), ErrorCode::NoDevice, &["forked"]);
        }
        drop((device, queue, data, gate, graph, executable, held));
        own_queue.parallel_for(8, &kernel, own_data.read_write())?;
        assert_eq!(own_data.to_vec()?, [1; 8]);
        in_child(|| Ok(compute_on(&Device::select("cpu")?)?))
    })?;

    let (device, _, data, gate, ..) = inherited.expect("only the child took them");
    gate.signal();
    drop(data);
    assert_eq!(result.try_recv()?, [3; 8]);
    Ok(compute_on(&device)?)
}

/// Runs `probe` with the CPU device visible, whatever the suite's own selector hides.
fn run_with_cpu(probe: &str, device: &Device) -> Outcome {
    run_probe(probe, device, &[("WYCL_DEVICE_SELECTOR", "")]).map(drop)
}

fn fork_inherited_objects_give_forked(device: &Device) -> Outcome {
    run_with_cpu("fork_with_live_objects", device)
}

fn fork_while_busy() -> Outcome {
    let (device, is_done) = (device_under_test()?, AtomicBool::new(false));
    compute_on(&device)?;
    let keep_busy = || -> Result<()> {
        while !is_done.load(Ordering::Relaxed) {
            compute_on(&device)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let busy = scope.spawn(keep_busy);
        let children =
            (0..10).try_for_each(|_| in_child(|| Ok(compute_on(&Device::select("cpu")?)?)));
        is_done.store(true, Ordering::Relaxed);
        busy.join().expect("the parent's results stay right")?;
        children
    })
}

fn fork_a_child_of_a_busy_parent_gets_the_cpu_device(device: &Device) -> Outcome {
    run_with_cpu("fork_while_busy", device)
}
