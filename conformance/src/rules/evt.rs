//! Events.

mod profiling;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use wycl::{Buffer, Device, ErrorCode, Event, Queue, Result, Status, UserEvent};

use super::ordering::{
    Log, PATIENCE, after, assert_follows_exactly, assert_held, eventually, failing, poll_once,
    set_kernel, touch,
};
use crate::support::{Outcome, assert_error, heap_bytes, quiet_queue, twin};

crate::cases!(
    evt_01_a_task_passes_through_each_status,
    evt_01_status_only_moves_forward,
    evt_01_the_default_event_is_complete,
    evt_02_every_kind_of_wait_yields_the_same_outcome,
    evt_02_a_list_is_waited_for_in_full,
    evt_02_giving_up_or_dropping_cancels_nothing,
    evt_02_a_future_keeps_only_its_latest_waker,
    evt_02_a_panicking_waker_strands_nobody,
    evt_03_the_wait_list_names_direct_dependencies,
    evt_06_a_user_event_holds_its_dependents,
    evt_06_only_the_first_ending_counts,
    evt_06_dropping_it_unsignalled_cancels,
);
crate::cases!(isolated: evt_03_a_long_chain_holds_no_growing_memory);
#[cfg(unix)]
crate::cases!(isolated: evt_01_a_forked_child_does_not_poll_for_ever);

fn evt_01_a_task_passes_through_each_status(device: &Device) -> Outcome {
    let queue = &quiet_queue(device)?;
    for last in [Status::Complete, Status::Failed] {
        let (start, end) = (UserEvent::new(), UserEvent::new());
        let ended = end.event();
        let task = after(queue, &start, |group| {
            group.host_task(move |_| Ok(ended.wait()?))
        })?;
        assert_held(device, &[&task])?;
        start.signal();
        eventually(|| task.status() != Status::Submitted);
        assert_eq!(task.status(), Status::Running);
        match last {
            Status::Complete => end.signal(),
            _ => end.fail("on purpose"),
        }
        eventually(|| task.status() != Status::Running);
        assert_eq!(task.status(), last);
        assert_eq!(task.wait().is_ok(), last == Status::Complete);
    }
    Ok(())
}

fn evt_01_status_only_moves_forward(device: &Device) -> Outcome {
    let queue = &quiet_queue(device)?;
    let (data, set) = (Buffer::<u32>::new(4096)?, set_kernel()?);
    let (gate, failed) = (UserEvent::new(), UserEvent::new());
    failed.fail("on purpose");
    let graph = queue.record(|| {
        queue.fill(data.write(), 1)?;
        queue.submit(|group| group.host_task(|_| Ok(()))).map(drop)
    })?;
    let mut watched = Vec::new();
    for index in 0..100 {
        let event = after(queue, &gate, |group| match index % 4 {
            0 => group.parallel_for(4096, &set, (data.write(), 2u32)),
            1 => group.copy_to_host(data.read()).map(drop),
            2 => group.replay(&graph),
            _ => {
                group.depends_on(&failed);
                Ok(())
            }
        })?;
        let last = match index % 4 {
            3 => Status::Failed,
            _ => Status::Complete,
        };
        watched.push((event, Status::Submitted, last));
    }
    gate.signal();
    // Polling alone brings them to their end.
    eventually(|| {
        for (event, seen, last) in &mut watched {
            let now = event.status();
            assert!(now >= *seen, "{now:?} after {seen:?}");
            assert!(now <= Status::Running || now == *last, "{now:?}");
            *seen = now;
        }
        watched.iter().all(|(_, seen, last)| seen == last)
    });
    Ok(())
}

fn evt_01_the_default_event_is_complete(_: &Device) -> Outcome {
    let event = Event::default();
    assert_eq!(event.status(), Status::Complete);
    assert_follows_exactly(&event, &[]);
    event.wait()?;
    event.wait_timeout(Duration::ZERO)?;
    assert!(poll_once(event.into_future().as_mut()).is_ready());
    Ok(())
}

#[cfg(unix)]
fn evt_01_a_forked_child_does_not_poll_for_ever(_: &Device) -> Outcome {
    let (open, ended) = (UserEvent::new(), UserEvent::new());
    ended.signal();
    let events = [open.event(), ended.event()];
    let mut status = -1;
    // SAFETY: the child only asks for two states and leaves without running exit handlers.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            let found = events.each_ref().map(Event::status);
            libc::_exit((found != [Status::Failed, Status::Complete]).into());
        }
        assert_eq!(libc::waitpid(child, &raw mut status, 0), child);
    }
    assert_eq!((status, events[0].status()), (0, Status::Submitted));
    Ok(())
}

fn evt_02_every_kind_of_wait_yields_the_same_outcome(device: &Device) -> Outcome {
    let waits: [fn(&Event) -> Result<()>; 5] = [
        Event::wait,
        |event| event.wait_timeout(PATIENCE),
        |event| event.wait_timeout(Duration::MAX),
        |event| Event::wait_all([event, &Event::default(), event]),
        |event| pollster::block_on(event.clone().into_future()),
    ];
    let (queue, data) = (&quiet_queue(device)?, Buffer::<u32>::new(1)?);
    for expected in [None, Some(ErrorCode::HostTask)] {
        let gate = UserEvent::new();
        let event = &match expected {
            None => after(queue, &gate, |group| group.fill(data.write(), 1))?,
            Some(_) => after(queue, &gate, failing("on purpose"))?,
        };
        let mut outcomes: Vec<_> = thread::scope(|scope| {
            let start = |wait: fn(&Event) -> _| scope.spawn(move || (wait(event), event.status()));
            let threads: Vec<_> = waits.repeat(2).into_iter().map(start).collect();
            let held = assert_held(device, &[event]);
            gate.signal();
            let ended = |thread: thread::ScopedJoinHandle<'_, _>| thread.join().expect("no panic");
            held.map(|()| threads.into_iter().map(ended).collect())
        })?;
        outcomes.extend(waits.map(|wait| (wait(event), event.status())));
        outcomes.push((event.wait_timeout(Duration::ZERO), event.status()));
        let mut distinct = HashSet::new();
        for (outcome, status) in outcomes {
            assert_eq!(outcome.as_ref().err().map(wycl::Error::code), expected);
            assert!(status >= Status::Complete, "a wait returned early");
            distinct.insert(format!("{outcome:?} {status:?}"));
        }
        assert_eq!(distinct.len(), 1, "{distinct:?}");
    }
    Ok(())
}

fn evt_02_a_list_is_waited_for_in_full(device: &Device) -> Outcome {
    Event::wait_all([])?;
    let (queue, gate) = (&quiet_queue(device)?, UserEvent::new());
    let failed = queue.submit(failing("first"))?;
    assert_error(failed.wait(), ErrorCode::HostTask, &[]);
    let slow = after(queue, &gate, |_| Ok(()))?;
    let list = [failed, slow.clone(), queue.submit(failing("second"))?];
    let signaller = thread::spawn(move || gate.signal());
    assert_error(Event::wait_all(&list), ErrorCode::HostTask, &["first"]);
    assert_eq!(slow.status(), Status::Complete);
    signaller.join().expect("it does not panic");
    Ok(())
}

fn evt_02_giving_up_or_dropping_cancels_nothing(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (data, gate) = (Buffer::<u32>::new(1)?, UserEvent::new());
    let event = after(queue, &gate, |group| group.fill(data.write(), 1))?;
    for timeout in [Duration::ZERO, Duration::from_millis(2)] {
        assert_error(event.wait_timeout(timeout), ErrorCode::Timeout, &[]);
    }
    let mut future = event.into_future();
    assert!(poll_once(future.as_mut()).is_pending());
    drop(future);
    gate.signal();
    assert_eq!(data.to_vec()?, [1]);
    Ok(queue.wait()?)
}

#[derive(Default)]
struct Alarm {
    rings: AtomicUsize,
    panics: bool,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.rings.fetch_add(1, Ordering::Relaxed);
        assert!(!self.panics, "on purpose");
    }
}

/// A future of `event` that has been polled in vain with each of `alarms`.
fn pending(event: &Event, alarms: &[&Arc<Alarm>]) -> <Event as IntoFuture>::IntoFuture {
    let mut future = event.clone().into_future();
    for &alarm in alarms {
        let waker = Waker::from(alarm.clone());
        let poll = future.as_mut().poll(&mut Context::from_waker(&waker));
        assert!(poll.is_pending());
    }
    future
}

fn evt_02_a_future_keeps_only_its_latest_waker(_: &Device) -> Outcome {
    let gate = UserEvent::new();
    let [abandoned, replaced, shared] = [(); 3].map(|()| Arc::<Alarm>::default());
    drop(pending(&gate.event(), &[&abandoned]));
    let _kept = pending(&gate.event(), &[&replaced, &shared, &shared]);
    drop(pending(&gate.event(), &[&shared]));
    assert_eq!([&abandoned, &replaced].map(Arc::strong_count), [1, 1]);
    gate.signal();
    let rings = [abandoned, replaced, shared].map(|alarm| alarm.rings.load(Ordering::Relaxed));
    assert_eq!(rings, [0, 0, 1]);
    Ok(())
}

fn evt_02_a_panicking_waker_strands_nobody(device: &Device) -> Outcome {
    let (queue, data) = (&Queue::new(&twin(device))?, Buffer::<u32>::new(1)?);
    for value in 1..3 {
        let gate = UserEvent::new();
        let fill = after(queue, &gate, |group| group.fill(data.write(), value))?;
        let alarms = [true, false].map(|panics| {
            let rings = AtomicUsize::new(0);
            Arc::new(Alarm { rings, panics })
        });
        let _futures = alarms.each_ref().map(|alarm| pending(&fill, &[alarm]));
        gate.signal();
        eventually(|| (alarms.iter()).all(|alarm| alarm.rings.load(Ordering::Relaxed) == 1));
        assert_eq!(data.to_vec()?, [value]);
    }
    Ok(())
}

fn evt_03_the_wait_list_names_direct_dependencies(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let in_order = &Queue::builder(device).in_order(true).build()?;
    let (data, gate) = (Buffer::<u32>::new(1)?, UserEvent::new());
    let indirect = after(queue, &gate, |_| Ok(()))?;
    let named = after(queue, &indirect, |_| Ok(()))?;
    let writer = after(queue, &indirect, touch(data.write()))?;
    let previous = after(in_order, &indirect, |_| Ok(()))?;
    let event = after(in_order, &named, touch(data.read()))?;
    assert_follows_exactly(&event, &[&named, &writer, &previous]);
    assert_follows_exactly(&named, &[&indirect]);
    assert_follows_exactly(&indirect, &[&gate.event()]);
    assert_follows_exactly(&gate.event(), &[]);
    let listed = event.wait_list();
    gate.signal();
    Event::wait_all(&listed)?;
    assert_eq!(writer.status(), Status::Complete);
    Ok(event.wait()?)
}

fn evt_03_a_long_chain_holds_no_growing_memory(device: &Device) -> Outcome {
    const LINKS: usize = 20_000;
    let (queue, data) = (&Queue::new(device)?, Buffer::<u32>::new(LINKS)?);
    let first = queue.fill(data.write(), 1)?;
    let mut last = first.clone();
    let mut extend = || {
        for link in 0..LINKS {
            last = after(queue, &last, |group| match link % 500 {
                0 => group.fill(data.write().range(0, 1)?, 2),
                1 => group.update_host(data.read().range(0, 1)?),
                _ => touch(data.read().range(link, 1)?)(group),
            })?;
            if link % 100 == 99 {
                last.wait()?;
            }
        }
        Result::<_>::Ok(heap_bytes())
    };
    let (before, after) = (extend()?, extend()?);
    // Less than a pointer for each link.
    assert!(after < before + 8 * LINKS, "from {before} to {after} bytes");
    assert_eq!(first.status(), Status::Complete);
    Ok(())
}

fn evt_06_a_user_event_holds_its_dependents(device: &Device) -> Outcome {
    let queue = &quiet_queue(device)?;
    for is_signalled in [true, false] {
        let (data, gate, log) = (Buffer::<u32>::new(1)?, UserEvent::new(), Log::new());
        let fill = after(queue, &gate, |group| group.fill(data.write(), 1))?;
        let task = after(queue, &gate, log.task(()))?;
        assert_held(device, &[&gate.event(), &fill, &task])?;
        let clone = gate.clone();
        let ender = thread::spawn(move || match is_signalled {
            true => clone.signal(),
            false => clone.fail("no input"),
        });
        if is_signalled {
            Event::wait_all([&fill, &task, &gate.event()])?;
            assert_eq!((data.to_vec()?, log.take().len()), (vec![1], 1));
        } else {
            assert_error(gate.event().wait(), ErrorCode::Cancelled, &["no input"]);
            let late = after(queue, &gate, log.task(()))?;
            for event in [fill, task, late] {
                let error = assert_error(event.wait(), ErrorCode::DependencyFailed, &["no input"]);
                assert_eq!(error.cause().map(|e| e.code()), Some(ErrorCode::Cancelled));
            }
            assert!(log.take().is_empty());
        }
        ender.join().expect("it does not panic");
    }
    Ok(())
}

fn evt_06_only_the_first_ending_counts(device: &Device) -> Outcome {
    let (queue, log) = (&Queue::new(device)?, Log::new());
    let (signalled, other) = (UserEvent::new(), UserEvent::new());
    let both = after(queue, &signalled, |group| {
        group.depends_on(&other);
        log.task(())(group)
    })?;
    signalled.signal();
    signalled.signal();
    signalled.fail("too late");
    assert_held(device, &[&both])?;
    other.signal();
    both.wait()?;
    assert_eq!(signalled.event().status(), Status::Complete);
    assert_eq!(log.take().len(), 1);

    let failed = UserEvent::new();
    failed.fail("first");
    failed.signal();
    failed.fail("second");
    assert_error(failed.event().wait(), ErrorCode::Cancelled, &["first"]);
    Ok(())
}

fn evt_06_dropping_it_unsignalled_cancels(device: &Device) -> Outcome {
    let (queue, gate) = (&quiet_queue(device)?, UserEvent::new());
    let (event, clone) = (gate.event(), gate.clone());
    let dependent = after(queue, &gate, |_| Ok(()))?;
    drop(gate);
    assert_held(device, &[&event, &dependent])?;
    drop(clone);
    assert_eq!(event.status(), Status::Failed);
    assert_error(event.wait(), ErrorCode::Cancelled, &["dropped"]);
    assert_error(dependent.wait(), ErrorCode::DependencyFailed, &["dropped"]);

    let signalled = UserEvent::new();
    let event = signalled.event();
    signalled.signal();
    drop(signalled);
    Ok(event.wait()?)
}
