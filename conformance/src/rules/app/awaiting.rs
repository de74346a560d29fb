//! Futures whose polls leave the thread free.

use std::pin::Pin;
use std::sync::mpsc;
use std::time::Duration;

use wycl::interop;
use wycl::{Buffer, DType, Device, ErrorCode, Graph, Queue, Tensor, UserEvent};

use super::{Rig, poll_once};
use crate::support::{Outcome, Stop, assert_error, eventually, quiet_queue};

crate::cases!(
    isolated:
    app_07_a_poll_waits_for_no_transfer,
    app_07_a_request_given_up_changes_nothing,
    app_07_a_tensor_is_read_as_of_the_call,
    app_07_an_awaited_tensor_gives_errors_and_previews,
);

/// Polls `start()` while the next call into the driver is stuck, in a callback of the application's.
/// Hands the future to `then` before it lets that call go.
fn while_stuck<F: Future, R>(
    rig: &Rig,
    start: impl FnOnce() -> F,
    then: impl FnOnce(Pin<Box<F>>) -> R,
) -> Result<R, Stop> {
    let ((release, released), (report, stuck)) = (mpsc::channel::<()>(), mpsc::channel());
    rig.settle()?;
    let poller = std::thread::current().id();
    rig.app.queue.on_submitted_work_done(move || {
        let is_elsewhere = std::thread::current().id() != poller;
        if report.send(is_elsewhere).is_ok() && is_elsewhere {
            let _ = released.recv_timeout(Duration::from_secs(100));
        }
    });
    let mut future = Box::pin(start());
    let mut is_ready = false;
    eventually("the transfer starts", || {
        is_ready = poll_once(&mut future).is_ready();
        let is_elsewhere = stuck.try_recv();
        assert_ne!(is_elsewhere, Ok(false), "the poll called the driver");
        is_ready || is_elsewhere.is_ok()
    });
    assert!(!is_ready && poll_once(&mut future).is_pending());
    let value = then(future);
    drop(release);
    Ok(value)
}

fn app_07_a_poll_waits_for_no_transfer(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let data = rig.computed(1)?;
    let view = while_stuck(&rig, || data.read().host_async(), |it| it)?;
    assert_eq!(*pollster::block_on(view)?, [1; 8]);

    let tensor = Tensor::from_buffer(&rig.queue, &rig.computed(2)?)?;
    let values = while_stuck(&rig, || tensor.to_vec_async::<u32>(), |it| it)?;
    assert_eq!(pollster::block_on(values)?, [2; 8]);

    let on_host = Buffer::from_slice(&[3u32; 8])?;
    let request = || interop::lend_async(&rig.device, on_host.read());
    let lease = pollster::block_on(while_stuck(&rig, request, |it| it)?)?;
    let elsewhere = || rig.app.read(lease.slice());
    let shown = std::thread::scope(|scope| scope.spawn(elsewhere).join());
    assert_eq!(shown.expect("it does not panic")?, [3; 8]);
    rig.finish()
}

fn app_07_a_request_given_up_changes_nothing(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let data = rig.computed(1)?;
    while_stuck(&rig, || data.read_write().host_async(), drop)?;
    rig.increment(&data)?.wait()?;
    assert_eq!(data.to_vec()?, [2; 8]);

    // Before its turn, before its first poll, and on its way through the stream.
    let data = Buffer::from_slice(&[3u32; 8])?;
    let discarding = data.write().no_init()?;
    let request = || Box::pin(interop::lend_async(&rig.device, discarding.clone()));
    let view = data.host_read()?;
    assert!(poll_once(&mut request()).is_pending());
    drop(view);
    drop(request());
    let other = Buffer::from_slice(&[4u32; 8])?;
    let upload = || interop::lend_async(&rig.device, other.read_write());
    while_stuck(&rig, upload, |_| {
        assert!(poll_once(&mut request()).is_pending());
    })?;
    assert_eq!((data.to_vec()?, other.to_vec()?), (vec![3; 8], vec![4; 8]));
    rig.finish()
}

fn app_07_a_tensor_is_read_as_of_the_call(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    let source = Tensor::from_slice(&queue, &[0, 1, 2, 3, 4, 5], &[2, 3])?;
    let tensor = Tensor::zeros(&queue, DType::I32, &[2, 3])?;
    queue.submit(|group| {
        group.depends_on(&gate);
        group.copy_tensor(&source, &tensor)
    })?;
    let views = [
        tensor.clone(),
        tensor.transpose()?,
        tensor.slice(0, 1..)?,
        tensor.slice(1, 1..1)?,
    ];
    let mut reads = views.map(|view| Box::pin(view.to_vec_async::<i32>()));
    assert!(poll_once(&mut reads[0]).is_pending());
    drop(tensor.to_vec_async::<i32>());
    tensor.fill(9)?;
    gate.signal();
    // Reads that nobody polls hold nothing back.
    assert_eq!(tensor.to_vec::<i32>()?, [9; 6]);
    let expected: [&[i32]; 4] = [&[0, 1, 2, 3, 4, 5], &[0, 3, 1, 4, 2, 5], &[3, 4, 5], &[]];
    for (read, expected) in reads.into_iter().zip(expected) {
        assert_eq!(pollster::block_on(read)?, expected);
    }
    Ok(())
}

fn app_07_an_awaited_tensor_gives_errors_and_previews(device: &Device) -> Outcome {
    let queue = quiet_queue(device)?;
    let tensor = Tensor::zeros(&queue, DType::I32, &[2])?;
    let read = || pollster::block_on(tensor.to_vec_async::<i32>());
    let mistyped = pollster::block_on(tensor.to_vec_async::<f32>());
    assert_error(mistyped, ErrorCode::Invalid, &["holds"]);

    let graph = Graph::new(device)?;
    graph.begin_recording(&queue)?;
    tensor.fill(4)?;
    assert_eq!(read()?, [4; 2]);
    graph.end_recording();
    assert_eq!(graph.nodes().len(), 1);

    queue.submit(|group| {
        group.require(tensor.buffer::<i32>()?.write());
        group.host_task(|_| Err("on purpose".into()))
    })?;
    assert_error(read(), ErrorCode::DependencyFailed, &["on purpose"]);
    Ok(())
}
