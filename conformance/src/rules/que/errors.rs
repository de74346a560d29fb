//! The delivery of asynchronous errors.

use std::sync::mpsc;

use wycl::{Context, Device, Error, ErrorCode, Queue, Result, UserEvent};

use crate::rules::ordering::{Log, PATIENCE, after, failing};
use crate::support::{Outcome, assert_error, device_under_test, run_probe};

crate::cases!(
    que_06_the_queues_handler_comes_before_the_contexts,
    que_06_with_no_handler_errors_are_the_result,
    que_06_with_no_handler_a_drop_logs,
    que_06_errors_after_the_drop_reach_the_handler,
    que_06_a_handler_may_use_its_queue_or_panic,
    que_06_a_flood_of_errors_is_counted,
);
crate::cases!(probes: drop_queues_with_errors);

/// Lets a command fail with `message`. Waiting for its event delivers nothing.
fn fail(queue: &Queue, message: &str) -> Result<()> {
    let event = queue.submit(failing(message))?;
    assert_error(event.wait(), ErrorCode::HostTask, &[message]);
    Ok(())
}

#[track_caller]
fn assert_says(errors: &[Error], messages: &[&str]) {
    let says = |(error, message): (&Error, &&str)| error.to_string().contains(message);
    assert!(
        errors.len() == messages.len() && errors.iter().zip(messages).all(says),
        "{errors:?} are not {messages:?}"
    );
}

fn with_others(first: Error) -> Vec<Error> {
    [std::slice::from_ref(&first), first.others()].concat()
}

fn que_06_the_queues_handler_comes_before_the_contexts(device: &Device) -> Outcome {
    let (of_queue, of_context) = (Log::new(), Log::new());
    let context = Context::with_error_handler(std::slice::from_ref(device), of_context.writer())?;
    let plain = Queue::builder(device).context(&context);
    for (builder, used, unused) in [
        (plain.clone(), &of_context, &of_queue),
        (
            plain.clone().error_handler(of_queue.writer()),
            &of_queue,
            &of_context,
        ),
    ] {
        let (queue, bystander) = (builder.build()?, plain.clone().build()?);
        fail(&queue, "one")?;
        fail(&queue, "two")?;
        bystander.wait()?;
        assert_says(&used.take(), &[]);
        queue.wait()?;
        assert_says(&used.take(), &["one", "two"]);

        fail(&queue, "three")?;
        queue.throw_asynchronous()?;
        queue.throw_asynchronous()?;
        queue.wait()?;
        assert_says(&used.take(), &["three"]);

        fail(&queue, "four")?;
        drop(queue.clone());
        assert_says(&used.take(), &[]);
        drop(queue);
        assert_says(&used.take(), &["four"]);
        assert_says(&unused.take(), &[]);
    }
    Ok(())
}

fn que_06_with_no_handler_errors_are_the_result(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    let first = after(&queue, &gate, failing("one"))?;
    after(&queue, &first, |_| Ok(()))?;
    // It does not wait for commands to fail.
    queue.throw_asynchronous()?;
    gate.signal();
    let errors = with_others(assert_error(queue.wait(), ErrorCode::HostTask, &[]));
    assert_says(&errors, &["one", "one"]);
    assert_eq!(errors[1].code(), ErrorCode::DependencyFailed);
    queue.wait()?;
    assert_error(first.wait(), ErrorCode::HostTask, &["one"]);

    fail(&queue, "two")?;
    let error = assert_error(queue.throw_asynchronous(), ErrorCode::HostTask, &["two"]);
    assert_says(error.others(), &[]);
    queue.throw_asynchronous()?;
    Ok(queue.wait()?)
}

fn drop_queues_with_errors() -> Outcome {
    let device = device_under_test()?;
    let queue = Queue::new(&device)?;
    fail(&queue, "<delivered>")?;
    assert_error(queue.wait(), ErrorCode::HostTask, &[]);
    fail(&queue, "<pending>")?;
    drop(queue);

    let gate = UserEvent::new();
    let late = after(&Queue::new(&device)?, &gate, failing("<late>"))?;
    gate.signal();
    assert_error(late.wait(), ErrorCode::HostTask, &[]);
    // The event is still alive when the process ends.
    std::process::exit(0)
}

fn que_06_with_no_handler_a_drop_logs(device: &Device) -> Outcome {
    let log = run_probe("drop_queues_with_errors", device, &[])?.stderr;
    let counts = ["<delivered>", "<pending>", "<late>"].map(|text| log.matches(text).count());
    assert_eq!(counts, [0, 1, 1], "{log}");
    Ok(())
}

fn que_06_errors_after_the_drop_reach_the_handler(device: &Device) -> Outcome {
    let (report, delivered) = mpsc::channel();
    let handler = move |error| drop(report.send(error));
    let queue = Queue::builder(device).error_handler(handler).build()?;
    let gate = UserEvent::new();
    fail(&queue, "early")?;
    let late = after(&queue, &gate, failing("late"))?;
    let _kept = after(&queue, &late, |_| Ok(()))?;
    drop(queue);
    assert_says(&delivered.try_iter().collect::<Vec<_>>(), &["early"]);
    gate.signal();
    let errors: Vec<_> = std::iter::from_fn(|| delivered.recv_timeout(PATIENCE).ok()).collect();
    assert_says(&errors, &["late", "late"]);
    // The handler is gone once nothing can fail, though events live on.
    assert_eq!(
        delivered.try_recv().err(),
        Some(mpsc::TryRecvError::Disconnected)
    );
    Ok(())
}

fn que_06_a_handler_may_use_its_queue_or_panic(device: &Device) -> Outcome {
    let (slot, waits) = (std::sync::Arc::new(std::sync::Mutex::new(None)), Log::new());
    let (own, note) = (slot.clone(), waits.writer());
    let handler = move |_| {
        let queue: Option<Queue> = own.lock().expect("no holder panics").take();
        let queue = queue.expect("a handler that panics");
        note(queue.barrier().and_then(|_| queue.wait()).is_ok());
    };
    let queue = Queue::builder(device).error_handler(handler).build()?;
    *slot.lock().expect("no holder panics") = Some(queue.clone());
    fail(&queue, "one")?;
    queue.wait()?;
    assert_eq!(waits.take(), [true]);
    // A panic out of a drop would abort a thread that is already unwinding.
    fail(&queue, "two")?;
    drop(queue);
    Ok(())
}

fn que_06_a_flood_of_errors_is_counted(device: &Device) -> Outcome {
    let (queue, cause) = (Queue::new(device)?, UserEvent::new());
    cause.fail("flood");
    for (count, kept, last) in [(1024, 1024, "flood"), (3000, 1025, "1976 more")] {
        for _ in 0..count {
            after(&queue, &cause, |_| Ok(()))?;
        }
        let errors = with_others(assert_error(queue.wait(), ErrorCode::DependencyFailed, &[]));
        assert_eq!(errors.len(), kept);
        assert_says(&errors[kept - 1..], &[last]);
    }
    Ok(queue.wait()?)
}
