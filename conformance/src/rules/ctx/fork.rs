//! Children that are forked before and after wycl's first use.

use std::io::{Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use wycl::level_zero::{EventPool, Fence};
use wycl::{
    Backend, Buffer, DType, Device, ErrorCode, Graph, Kernel, Queue, Result, Tensor, UserEvent,
};

use super::process::{compute_on, has_loaded_a_driver, need_linux};
use crate::harness::NO_SERVER_VARIABLE;
use crate::rules::ker::INCREMENT;
use crate::support::{
    Outcome, Stop, assert_error, device_under_test, eventually, need_driver, need_own, report,
    run_probe, trials,
};

crate::cases!(
    ctx_04_a_child_forked_before_first_use_has_every_device,
    ctx_05_a_child_keeps_what_it_can_and_is_told_of_the_rest,
    ctx_05_children_of_a_busy_parent_compute,
    ctx_05_without_a_server_a_gpu_is_forked,
    ctx_05_a_server_and_its_client_notice_each_others_end,
);
crate::cases!(
    probes: fork_before_first_use,
    fork_with_live_objects,
    fork_while_busy,
    fork_without_a_server,
    fork_and_end_either_side,
);

/// Runs `child` in a forked process, which ends through `exit` as a program does. A child that
/// hangs is ended by its own alarm.
pub fn in_child(child: impl FnOnce() -> Outcome) -> Outcome {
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
    data.host_read()?;
    let held = queue.submit(|group| {
        group.depends_on(&gate);
        group.replay(&executable)
    })?;
    let (stored, result) = std::sync::mpsc::channel();
    data.set_write_back(move |values| stored.send(values.to_vec()).expect("the parent listens"));
    // The first half stays on the host. The device writes the second, and nobody waits for that.
    let halves = Buffer::from_slice(&[5u32; 8])?;
    queue.parallel_for(4, &kernel, halves.read_write().range(4, 4)?)?;
    let (pool, fence) = (EventPool::new(1), Fence::new(&queue));
    let pooled = pool.event(0)?;

    let mut inherited = Some((device, queue, data, gate, graph, executable, held));
    in_child(|| {
        let (device, queue, data, gate, graph, executable, held) =
            inherited.take().expect("set above");
        gate.signal();
        pooled.signal();
        for outcome in [
            data.to_vec().map(drop),
            data.host_read_write().map(drop),
            data.close(),
            held.wait(),
            pollster::block_on(held.clone().into_future()),
            graph.finalize().map(drop),
            queue.replay(&executable).map(drop),
            (queue.submit(|group| group.barrier_after(&[gate.event()]))).map(drop),
            pooled.wait(),
            pool.event(0).map(drop),
            fence.wait(),
        ] {
            assert_error(outcome, ErrorCode::Forked, &["fork"]);
        }
        queue.wait()?;
        assert_eq!(Device::select(device.filter_string())?, device);
        queue.fill(data.write(), 7)?;
        queue.parallel_for(8, &kernel, data.read_write())?;
        assert_eq!(data.to_vec()?, [8; 8]);
        queue.parallel_for(4, &kernel, halves.read_write().range(0, 4)?)?;
        assert_eq!(*halves.read().range(0, 4)?.host()?, [6; 4]);
        match device.backend() {
            Backend::Host => assert_eq!(halves.to_vec()?, [6; 8]),
            _ => drop(assert_error(halves.to_vec(), ErrorCode::Forked, &["host"])),
        }
        in_child(|| {
            assert_eq!(halves.read().range(0, 4)?.to_vec()?, [6; 4]);
            queue.fill(halves.write(), 9)?;
            assert_eq!(halves.to_vec()?, [9; 8]);
            Ok(compute_on(&device)?)
        })?;
        // More than the shared memory holds, in runs and in one piece.
        let large: Vec<u32> = (0..5 << 20).collect();
        let large = Buffer::with_data([5 << 10, 1 << 10], &large)?;
        queue.parallel_for(large.len(), &kernel, large.read_write())?;
        let columns = large.read().range([0, 1], [5 << 10, 1000])?.host()?;
        let expected = (0..5 << 10).flat_map(|row| row * 1024 + 2..row * 1024 + 1002);
        assert!(columns.iter().copied().eq(expected));
        drop((queue, data, gate, graph, executable, held));
        Ok(compute_on(&Device::select("cpu")?)?)
    })?;

    let (device, _, data, gate, ..) = inherited.expect("only the child took them");
    gate.signal();
    drop(data);
    assert_eq!(result.try_recv()?, [3; 8]);
    assert_eq!(halves.to_vec()?, [5, 5, 5, 5, 6, 6, 6, 6]);
    Ok(compute_on(&device)?)
}

/// The CPU device is visible to these probes, whatever the suite's own selector hides.
const ALL_DEVICES: (&str, &str) = ("WYCL_DEVICE_SELECTOR", "");

fn ctx_05_a_child_keeps_what_it_can_and_is_told_of_the_rest(device: &Device) -> Outcome {
    need_own(device)?;
    run_probe("fork_with_live_objects", device, &[ALL_DEVICES]).map(drop)
}

fn fork_while_busy() -> Outcome {
    let (device, is_done) = (device_under_test()?, AtomicBool::new(false));
    let weights = Tensor::from_slice(&device, &[3i32; 64], &[64])?;
    let copy_weights = || -> Result<()> {
        let copy = Tensor::zeros(&device, DType::I32, &[64])?;
        weights.copy_to(&copy)?;
        assert_eq!(copy.to_vec::<i32>()?, [3; 64]);
        Ok(())
    };
    copy_weights()?;
    let keep_busy = |thread| -> Result<()> {
        while !is_done.load(Ordering::Relaxed) {
            match thread {
                0 => compute_on(&device)?,
                _ => copy_weights()?,
            }
        }
        Ok(())
    };
    let count = trials(4)?;
    std::thread::scope(|scope| {
        let busy = [0, 1, 2, 3].map(|thread| scope.spawn(move || keep_busy(thread)));
        let children = (0..count).try_for_each(|child| {
            in_child(|| {
                copy_weights()?;
                match child % 16 {
                    0 => in_child(|| Ok(copy_weights()?)),
                    _ => Ok(()),
                }
            })
        });
        is_done.store(true, Ordering::Relaxed);
        for thread in busy {
            thread.join().expect("the parent's results stay right")?;
        }
        children
    })
}

fn ctx_05_children_of_a_busy_parent_compute(device: &Device) -> Outcome {
    need_own(device)?;
    run_probe("fork_while_busy", device, &[ALL_DEVICES])?;
    report(format_args!("{} children computed on {device}", trials(0)?));
    Ok(())
}

fn fork_without_a_server() -> Outcome {
    let device = device_under_test()?;
    compute_on(&device)?;
    in_child(|| {
        let words = ["fork", "serve_forked_children"];
        assert_error(Queue::new(&device), ErrorCode::Forked, &words);
        assert_error(Device::select("gpu"), ErrorCode::Forked, &words);
        assert_error(Device::select("host:7"), ErrorCode::NoDevice, &[]);
        let default = Device::select_default()?;
        assert_eq!(
            (default.backend(), Device::all()?.len()),
            (Backend::Host, 1)
        );
        Ok(compute_on(&default)?)
    })
}

fn ctx_05_without_a_server_a_gpu_is_forked(device: &Device) -> Outcome {
    need_own(device)?;
    need_driver(device)?;
    let variables = [ALL_DEVICES, (NO_SERVER_VARIABLE, "1"), ("WYCL_LOG", "")];
    let log = run_probe("fork_without_a_server", device, &variables)?.stderr;
    assert!(
        log.contains("running on") && log.contains("forked"),
        "{log}"
    );
    Ok(())
}

/// The state and the parent of a process.
fn status_of(pid: i32) -> Option<(String, u32)> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()?.into(), fields.next()?.parse().ok()?))
}

fn is_alive(pid: i32) -> bool {
    status_of(pid).is_some_and(|(state, _)| state != "Z")
}

/// The one live process that this one has started.
fn server() -> std::io::Result<i32> {
    let pids = std::fs::read_dir("/proc")?
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let is_ours =
        |&pid: &i32| is_alive(pid) && status_of(pid).is_some_and(|it| it.1 == std::process::id());
    let ours: Vec<_> = pids.filter(is_ours).collect();
    assert_eq!(ours.len(), 1);
    Ok(ours[0])
}

fn kill(pid: i32) {
    // SAFETY: it only sends a signal.
    unsafe { libc::kill(pid, libc::SIGKILL) };
    eventually("a killed process ends", || !is_alive(pid));
}

fn fork_and_end_either_side() -> Outcome {
    let device = device_under_test()?;
    let (queue, data) = (Queue::new(&device)?, Buffer::<u32>::new(8)?);
    let (mut reader, mut writer) = std::io::pipe()?;
    let (mut until_done, done) = std::io::pipe()?;
    let mut done = Some(done);
    let killed = in_child(|| {
        drop(done.take());
        queue.fill(data.write(), 1)?.wait()?;
        kill(server()?);
        assert_error(data.to_vec(), ErrorCode::DeviceLost, &["process"]);
        device.recover()?;
        device.set_recovery(true)?;
        queue.fill(data.write(), 2)?.wait()?;
        kill(server()?);
        assert_eq!(data.to_vec()?, [2; 8]);
        writer.write_all(&server()?.to_le_bytes())?;
        // SAFETY: the grandchild only reads and ends.
        unsafe {
            // It outlives the client, and must not keep the server alive.
            if libc::fork() == 0 {
                let _ = until_done.read(&mut [0]);
                libc::_exit(0);
            }
            libc::raise(libc::SIGKILL);
        }
        Ok(())
    });
    assert!(
        matches!(&killed, Err(Stop::Fail(why)) if why.ends_with("0x9")),
        "{killed:?}"
    );
    let mut pid = [0; 4];
    reader.read_exact(&mut pid)?;
    eventually("the server ends", || !is_alive(i32::from_le_bytes(pid)));
    Ok(())
}

fn ctx_05_a_server_and_its_client_notice_each_others_end(device: &Device) -> Outcome {
    need_own(device)?;
    need_linux()?;
    need_driver(device)?;
    run_probe("fork_and_end_either_side", device, &[]).map(drop)
}
