//! Buffers over an application's memory.

use std::sync::Arc;

use wgpu::BufferUsages as Usages;
use wycl::interop::{self, wgpu};
use wycl::testing::counters;
use wycl::{Binary, Buffer, Captured, Device, ErrorCode, Queue, Scan, ScanOp, Tensor, UserEvent};

use super::Rig;
use crate::application::{App, SHARED};
use crate::support::{Outcome, assert_error, eventually, limited};

crate::cases!(
    isolated:
    app_05_commands_work_in_the_applications_memory,
    app_05_a_lease_brings_in_what_others_wrote,
    app_05_wrapping_twice_gives_one_storage,
    app_05_a_graph_never_hides_a_wrapped_buffer,
    app_05_a_wrapped_buffer_stays_under_a_memory_limit,
    app_05_an_unfit_buffer_is_refused,
    app_05_a_destroyed_buffer_fails_only_its_commands,
    app_05_a_dropped_wrapper_lets_go,
);

fn app_05_commands_work_in_the_applications_memory(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    // Sizes around the 256 bytes to which our own buffers are padded.
    for len in [4, 60, 64, 68, 5004] {
        let values: Vec<u32> = (0..len).collect();
        let theirs = rig.app.buffer_of(&values);
        let data = interop::wrap::<u32>(&rig.device, &theirs)?;
        assert_eq!(data.len(), values.len());
        rig.increment(&data)?;
        let tensor = Tensor::from_buffer(&rig.queue, &data)?;
        tensor.scan_into(Scan::inclusive(ScanOp::Sum), &tensor)?;
        Tensor::binary_into(Binary::Add, &tensor, &tensor, &tensor)?;
        rig.queue
            .fill(data.write().range(len as usize - 1, 1)?, 5)?;
        let lease = interop::lend(&rig.device, data.read())?;
        assert_eq!((lease.buffer(), lease.range()), (&theirs, 0..theirs.size()));
        let expected = (1..len).map(|n| n * (n + 1)).chain([5]);
        assert!(rig.app.read(theirs.slice(..))?.into_iter().eq(expected));
    }
    let moved = counters(&rig.device)?;
    assert_eq!((moved.uploaded_bytes, moved.downloaded_bytes), (0, 0));
    let unwritten = interop::wrap::<u8>(&rig.device, &rig.app.buffer(32, SHARED))?;
    assert_eq!(unwritten.to_vec()?, [0; 32]);
    rig.finish()
}

fn app_05_a_lease_brings_in_what_others_wrote(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let theirs = rig.app.buffer_of(&[1, 2, 3, 4]);
    let data = interop::wrap::<u32>(&rig.device, &theirs)?;
    data.host_read_write()?[0] += 10;
    let bytes = data.reinterpret::<u8>(16)?;
    bytes.write().range(15, 1)?.host()?[0] = 1;
    let middle = data.read_write().range(1, 2)?;
    Queue::new(base)?.parallel_for(2, &rig.increment, middle)?;
    let lease = interop::lend(&rig.device, data.read_write())?;
    assert_eq!(rig.app.read(theirs.slice(..))?, [11, 3, 4, 4 + (1 << 24)]);
    (rig.app.queue).write_buffer(&theirs, 8, bytemuck::bytes_of(&[7u32, 8]));
    drop(lease);
    assert_eq!(data.to_vec()?, [11, 3, 7, 8]);
    rig.finish()
}

fn app_05_wrapping_twice_gives_one_storage(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let (theirs, gate) = (rig.app.buffer_of(&[0; 4]), UserEvent::new());
    let words = interop::wrap::<u32>(&rig.device, &theirs)?;
    rig.queue.submit(|group| {
        group.depends_on(&gate);
        group.fill(words.write(), 0x0101_0101)
    })?;
    let bytes = interop::wrap::<u8>(&rig.device, &theirs.clone())?;
    assert_eq!(bytes.id(), words.id());
    assert_error(bytes.read().try_host(), ErrorCode::NotReady, &[]);
    gate.signal();
    assert_eq!(bytes.to_vec()?, [1; 16]);
    let elsewhere = interop::wrap::<u32>(&rig.app.adopt()?, &theirs);
    assert_error(elsewhere, ErrorCode::Invalid, &["another adopted device"]);
    drop((words, bytes));

    // Each wrapper is dropped with its commands under way.
    for round in 0..50 {
        let words = interop::wrap::<u32>(&rig.device, &theirs)?;
        assert_eq!(words.to_vec()?, [0x0101_0101 + 3 * round; 4]);
        (0..3).try_for_each(|_| rig.increment(&words).map(drop))?;
    }
    rig.finish()
}

fn app_05_a_graph_never_hides_a_wrapped_buffer(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let theirs = rig.app.buffer_of(&[0; 4]);
    let wrapped = || Tensor::from_buffer(&rig.queue, &interop::wrap::<u32>(&rig.device, &theirs)?);
    let graph = rig.queue.record(|| {
        let output = wrapped()?;
        output.fill(7u32).map(drop)
    })?;
    rig.queue.replay(&graph)?.wait()?;
    assert_eq!(rig.app.read(theirs.slice(..))?, [7; 4]);
    drop(graph);

    let function = Captured::new(|arguments: &[Tensor]| {
        arguments[0].copy_to(&wrapped()?)?;
        Ok(Vec::new())
    });
    for value in 1..4u32 {
        function.call(&[&Tensor::from_slice(&rig.queue, &[value; 4], &[4])?])?;
        rig.queue.wait()?;
        assert_eq!(rig.app.read(theirs.slice(..))?, [value; 4]);
    }
    rig.finish()
}

fn app_05_a_wrapped_buffer_stays_under_a_memory_limit(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let theirs = rig.app.buffer_of(&[1; 1024]);
    let data = interop::wrap::<u32>(&rig.device, &theirs)?;
    rig.increment(&data)?.wait()?;
    assert_eq!(rig.device.memory_usage().in_use, 0);
    rig.device.set_memory_limit(Some(8192))?;
    let others = [(); 4].map(|()| Buffer::<u32>::new(1024));
    for other in &others {
        rig.increment(other.as_ref().map_err(Clone::clone)?)?
            .wait()?;
    }
    let moved = counters(&rig.device)?;
    assert_eq!((moved.evictions, moved.downloaded_bytes), (2, 8192));
    rig.increment(&data)?.wait()?;
    assert_eq!(rig.app.read(theirs.slice(..))?, [3; 1024]);
    rig.finish()
}

fn app_05_an_unfit_buffer_is_refused(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let (app, stranger) = (&rig.app, App::beside(base)?);
    let destroyed = app.buffer(16, SHARED);
    destroyed.destroy();
    let mapped = app.gpu.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 16,
        usage: SHARED,
        mapped_at_creation: true,
    });
    let invalid = app.buffer(1 << 40, SHARED);
    assert_eq!(app.heard().len(), 1);
    for (buffer, words) in [
        (&destroyed, "destroyed"),
        (&mapped, "is mapped"),
        (&invalid, "not created"),
        (&stranger.buffer(16, SHARED), "another device"),
        (&app.buffer(16, Usages::STORAGE), "COPY_SRC"),
        (&app.buffer(16, SHARED - Usages::STORAGE), "STORAGE"),
        (&app.buffer(0, SHARED), "not 0"),
        (&app.buffer(20, SHARED), "16 bytes, not 20"),
    ] {
        let refused = interop::wrap::<u32>(&rig.device, buffer);
        assert_error(refused, ErrorCode::Invalid, &[words]);
    }
    mapped.unmap();
    let refused = interop::wrap::<[u32; 3]>(&rig.device, &mapped);
    assert_error(refused, ErrorCode::Invalid, &["whole number"]);
    let refused = interop::wrap::<[u32; 0]>(&rig.device, &mapped);
    assert_error(refused, ErrorCode::Invalid, &["whole number"]);
    let refused = interop::wrap::<u32>(&Device::select("host")?, &mapped);
    assert_error(refused, ErrorCode::Invalid, &["interop::adopt"]);
    let small = limited(&rig.device, "allocation=4K")?;
    let refused = interop::wrap::<u32>(&small, &app.buffer(8192, SHARED));
    assert_error(refused, ErrorCode::FeatureNotSupported, &["8192", "4096"]);
    assert_eq!(
        interop::wrap::<u32>(&rig.device, &mapped)?.to_vec()?,
        [0; 4]
    );
    rig.finish()
}

fn app_05_a_destroyed_buffer_fails_only_its_commands(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let (theirs, other) = (rig.app.buffer_of(&[1; 8]), rig.computed(1)?);
    let data = interop::wrap::<u32>(&rig.device, &theirs)?;
    rig.increment(&data)?.wait()?;
    theirs.destroy();
    assert_error(data.to_vec(), ErrorCode::Invalid, &["destroyed"]);
    let refused = interop::lend(&rig.device, data.read());
    assert_error(refused, ErrorCode::Invalid, &["destroyed"]);
    // These three share a submission.
    let gate = UserEvent::new();
    let gated = |data: &Buffer<u32>| {
        rig.queue.submit(|group| {
            group.depends_on(&gate);
            group.parallel_for(8, &rig.increment, data.read_write())
        })
    };
    let [_, failed, _] = [gated(&other)?, gated(&data)?, gated(&other)?];
    gate.signal();
    assert_error(failed.wait(), ErrorCode::Invalid, &["destroyed"]);
    assert_eq!(other.to_vec()?, [3; 8]);
    rig.finish()
}

fn app_05_a_dropped_wrapper_lets_go(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let theirs = rig.app.buffer_of(&[1; 64]);
    let data = interop::wrap::<u32>(&rig.device, &theirs)?;
    rig.increment(&data)?.wait()?;
    drop(data);
    // A buffer of ours with the same size does not get it.
    let ours = Buffer::<u32>::new(64)?;
    rig.queue.fill(ours.write(), 9)?.wait()?;
    assert_eq!(rig.app.read(theirs.slice(..))?, [2; 64]);
    // SAFETY: the core's buffer is only counted.
    let weak = Arc::downgrade(&unsafe { theirs.as_core() }.expect("it is native"));
    drop(theirs);
    eventually("the wgpu buffer is freed", || {
        rig.app.gpu.poll(wgpu::PollType::Poll).is_ok() && weak.strong_count() == 0
    });
    rig.finish()
}
