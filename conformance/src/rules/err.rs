//! Errors: their codes, and how failures spread and heal.

mod misuse;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use wycl::mode::Write;
use wycl::testing::LogicalDevice;
use wycl::{
    Accessor, Aspect, Backend, Buffer, Device, Error, ErrorCode, Event, Kernel, NdRange, Queue,
    Result, Status, TaskResult, Tensor, UserEvent,
};

use super::ker::INCREMENT;
use crate::support::{Outcome, assert_error, quiet_queue, twin};

crate::cases!(
    err_01_each_cause_has_its_code_and_a_message,
    err_01_an_error_is_a_standard_error,
    err_03_a_failed_host_task_fails_its_event,
    err_03_naming_a_failed_event_fails,
    err_03_only_readers_of_the_lost_bytes_fail,
    err_03_overwriting_heals,
    err_03_a_short_copy_needs_and_spoils_only_what_it_writes,
);

/// Submits a host task that should have written `range`, and fails.
fn spoil(queue: &Queue, range: Accessor<u32, Write>) -> Result<Event> {
    queue.submit(|group| {
        group.require(range);
        group.host_task(|_| Err("the disk is full".into()))
    })
}

#[track_caller]
fn assert_spoiled<T: std::fmt::Debug>(outcome: Result<T>) {
    let error = assert_error(outcome, ErrorCode::DependencyFailed, &["the disk is full"]);
    assert_eq!(error.cause().map(Error::code), Some(ErrorCode::HostTask));
}

fn err_01_each_cause_has_its_code_and_a_message(device: &Device) -> Outcome {
    let lacking = LogicalDevice::like(device).without(&[Aspect::Int64, Aspect::Profiling]);
    let queue = quiet_queue(&lacking.check(true).build())?;
    let (kernel, data) = (Kernel::new(INCREMENT)?, Buffer::<u32>::new(4)?);
    let changed = |from, to| Kernel::new(&INCREMENT.replace(from, to));
    let launch = |kernel: Kernel| {
        queue
            .parallel_for(4, &kernel, Buffer::<u32>::new(4)?.read_write())?
            .wait()
    };
    let (pending, lost) = (UserEvent::new(), Buffer::new(1)?);
    let _guard = data.host_read_write()?;

    let mut causes = vec![
        (
            data.sub_buffer(3, 2).map(drop),
            ErrorCode::Invalid,
            "within",
        ),
        (
            queue
                .parallel_for(NdRange::new(65, 64), &kernel, data.write())
                .map(drop),
            ErrorCode::NdRange,
            "65",
        ),
        (
            queue.parallel_for(4, &kernel, data.read()).map(drop),
            ErrorCode::KernelArgument,
            "data",
        ),
        (
            changed("data[", "unknown[").map(drop),
            ErrorCode::Build,
            "unknown",
        ),
        (
            Buffer::<u8>::new(1 << 60)?.to_vec().map(drop),
            ErrorCode::MemoryAllocation,
            "1152921504606846976",
        ),
        (
            Queue::builder(queue.device())
                .profiling(true)
                .build()
                .map(drop),
            ErrorCode::FeatureNotSupported,
            "profiling",
        ),
        (
            launch(changed("+= 1", "+= u32(i64(id.x) >> 1)")?),
            ErrorCode::KernelNotSupported,
            "int64",
        ),
        (Device::select("999").map(drop), ErrorCode::NoDevice, "999"),
        (
            data.read().try_host().map(drop),
            ErrorCode::NotReady,
            "not finished",
        ),
        (
            pending.event().wait_timeout(Duration::from_millis(1)),
            ErrorCode::Timeout,
            "in time",
        ),
        (data.to_vec().map(drop), ErrorCode::WouldDeadlock, "buffer"),
        (
            Some(UserEvent::new())
                .map(|dropped| dropped.event())
                .unwrap_or_default()
                .wait(),
            ErrorCode::Cancelled,
            "dropped",
        ),
        (
            spoil(&queue, lost.write())?.wait(),
            ErrorCode::HostTask,
            "the disk is full",
        ),
        (
            lost.to_vec().map(drop),
            ErrorCode::DependencyFailed,
            "the disk is full",
        ),
    ];
    if device.backend() == Backend::Host {
        causes.push((
            launch(changed("[id.x]", "[id.x + 1]")?),
            ErrorCode::OutOfRange,
            "index 4",
        ));
        causes.push((
            launch(changed("[id.x]", "[0]")?),
            ErrorCode::Runtime,
            "race",
        ));
    }
    for (outcome, code, word) in causes {
        assert_error(outcome, code, &[word]);
    }
    Ok(())
}

fn err_01_an_error_is_a_standard_error(device: &Device) -> Outcome {
    let lost = Buffer::new(1)?;
    let first = assert_error(
        spoil(&quiet_queue(device)?, lost.write())?.wait(),
        ErrorCode::HostTask,
        &[],
    );
    let error = assert_error(lost.to_vec(), ErrorCode::DependencyFailed, &[]);
    assert_eq!(format!("{error:?}"), format!("DependencyFailed: {error}"));
    let boxed: Box<dyn std::error::Error + Send + Sync> = error.into();
    let source = boxed
        .source()
        .and_then(|source| source.downcast_ref::<Error>());
    assert_eq!(source.map(Error::to_string), Some(first.to_string()));
    assert!(first.cause().is_none());
    Ok(())
}

fn err_03_a_failed_host_task_fails_its_event(device: &Device) -> Outcome {
    let queue = quiet_queue(device)?;
    let failures: [(fn() -> TaskResult, &str); 4] = [
        (|| Err("returned".into()), "returned"),
        (|| panic!("a literal"), "a literal"),
        (|| panic!("number {}", std::hint::black_box(7)), "number 7"),
        (|| std::panic::panic_any(7), "panicked"),
    ];
    for (fail, word) in failures {
        let data = Buffer::from_slice(&[1u32, 2])?;
        let event = queue.submit(|group| {
            let first = group.require(data.read_write().range(0, 1)?);
            group.host_task(move |task| {
                let mut first = task.access(first)?;
                first[0] = 9;
                fail()
            })
        })?;
        assert_error(event.wait(), ErrorCode::HostTask, &[word]);
        assert_eq!(event.status(), Status::Failed);
        // What it wrote before it failed is not handed on.
        assert_error(data.to_vec(), ErrorCode::DependencyFailed, &[word]);
        assert_eq!(data.read().range(1, 1)?.to_vec()?, [2]);
    }
    Ok(())
}

fn err_03_naming_a_failed_event_fails(device: &Device) -> Outcome {
    let queue = Queue::builder(device)
        .in_order(true)
        .error_handler(drop)
        .build()?;
    // The failure is still to come the first time, and past the second time.
    for is_past in [false, true] {
        let (gate, data) = (UserEvent::new(), Buffer::from_slice(&[1u32, 2])?);
        queue.submit(|group| group.barrier_after(&[gate.event()]))?;
        let mut failed = spoil(&queue, Buffer::new(0)?.write())?;
        if is_past {
            gate.signal();
            queue.wait()?;
        }
        for _ in 0..3 {
            failed = queue.submit(|group| {
                group.depends_on(&failed);
                group.fill(data.write().range(0, 1)?, 9)
            })?;
        }
        let has_run = Arc::new(AtomicBool::new(false));
        let task = queue.submit(|group| {
            group.depends_on(&failed);
            let has_run = has_run.clone();
            group.host_task(move |_| {
                has_run.store(true, Ordering::Relaxed);
                Ok(())
            })
        })?;
        // The order of a queue passes no failure on.
        let unrelated =
            queue.parallel_for(1, &Kernel::new(INCREMENT)?, data.read_write().range(1, 1)?)?;
        gate.signal();
        unrelated.wait()?;
        assert_spoiled(failed.wait());
        assert_spoiled(task.wait());
        assert!(!has_run.load(Ordering::Relaxed));
        assert_spoiled(data.to_vec());
        assert_eq!(data.read().range(1, 1)?.to_vec()?, [3]);
    }
    Ok(())
}

fn err_03_only_readers_of_the_lost_bytes_fail(device: &Device) -> Outcome {
    let (queue, other) = (quiet_queue(device)?, quiet_queue(&twin(device))?);
    let (grid, kernel) = (
        Buffer::with_data([2, 3], &[1u32, 2, 3, 4, 5, 6])?,
        Kernel::new(INCREMENT)?,
    );
    let column = |x| grid.read().range([0, x], [2, 1]);
    queue.submit(|group| group.prefetch(grid.read()))?;
    // A reader that fails spoils nothing.
    queue.submit(|group| {
        group.require(grid.read());
        group.host_task(|_| Err("only a reader".into()))
    })?;
    spoil(&queue, grid.write().range([0, 1], [2, 1])?)?;

    for queue in [&queue, &other] {
        let (copy, second_copy) = (Buffer::<u32>::new(3)?, Buffer::<u32>::new(3)?);
        assert_spoiled(queue.copy(column(1)?, copy.write().range(0, 2)?)?.wait());
        assert_spoiled(queue.copy(copy.read(), second_copy.write())?.wait());
        assert_spoiled(second_copy.to_vec());
        assert_eq!(copy.read().range(2, 1)?.to_vec()?, [0]);
        queue
            .parallel_for(2, &kernel, grid.read_write().range([0, 2], [2, 1])?)?
            .wait()?;
    }
    assert_spoiled(grid.host_read());
    assert_spoiled(grid.write().host());
    assert_spoiled(pollster::block_on(column(1)?.host_async()));
    assert_spoiled(
        Tensor::from_buffer(&queue, &grid)?
            .transpose()?
            .to_vec::<u32>(),
    );
    assert_spoiled(
        queue
            .submit(|group| group.copy_to_host(grid.read()).map(drop))?
            .wait(),
    );
    assert_eq!(
        (column(0)?.to_vec()?, column(2)?.to_vec()?),
        (vec![1, 4], vec![5, 8])
    );
    Ok(())
}

fn err_03_overwriting_heals(device: &Device) -> Outcome {
    let (queue, data) = (quiet_queue(device)?, Buffer::<u32>::new(8)?);
    let set = Kernel::new(&INCREMENT.replace("+= 1", "= 5"))?;
    let at = |index| data.write().range(index, 1);
    spoil(&queue, data.write())?;
    // A plain write keeps what it leaves alone, so it needs the old bytes.
    assert_spoiled(queue.parallel_for(1, &set, at(4)?)?.wait());

    queue.fill(at(0)?, 1)?;
    queue.memset(at(1)?, 0)?;
    queue.copy_from_host(&[3], at(2)?)?;
    queue.copy(data.read().range(0, 1)?, data.read_write().range(3, 1)?)?;
    queue.parallel_for(1, &set, at(4)?.no_init()?)?;
    at(5)?.no_init()?.host()?[0] = 6;
    queue.submit(|group| {
        let element = group.require(at(6)?.no_init()?);
        group.host_task(move |task| {
            task.access(element)?[0] = 7;
            Ok(())
        })
    })?;
    assert_eq!(data.read().range(0, 7)?.to_vec()?, [1, 0, 3, 1, 5, 6, 7]);
    // Three bytes of a word are not enough.
    queue.memset(data.reinterpret::<u8>(32)?.write().range(28, 3)?, 0)?;
    assert_spoiled(data.to_vec());
    Tensor::from_buffer(&queue, &data)?.slice(0, 7..)?.fill(8)?;
    assert_eq!(data.to_vec()?, [1, 0, 3, 1, 5, 6, 7, 8]);
    Ok(())
}

fn err_03_a_short_copy_needs_and_spoils_only_what_it_writes(device: &Device) -> Outcome {
    let (queue, data) = (quiet_queue(device)?, Buffer::<u32>::new(4)?);
    spoil(&queue, data.write())?;
    queue.copy_from_host(&[1, 2], data.write())?.wait()?;
    assert_eq!(data.read().range(0, 2)?.to_vec()?, [1, 2]);
    assert_spoiled(data.read().range(2, 1)?.to_vec());

    let out = Buffer::from_slice(&[7u32; 3])?;
    assert_spoiled(queue.copy(data.read().range(3, 1)?, out.write())?.wait());
    assert_eq!(out.read().range(1, 2)?.to_vec()?, [7, 7]);
    Ok(())
}
