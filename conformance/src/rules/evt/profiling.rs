//! The times of commands.

use std::thread;
use std::time::{Duration, Instant};

use wycl::testing::LogicalDevice;
use wycl::{Aspect, Buffer, Device, ErrorCode, Event, Queue, Result, UserEvent};

use crate::rules::ordering::{add_kernel, after, set_kernel, touch};
use crate::support::{Outcome, assert_error, need};

crate::cases!(
    evt_04_times_follow_the_edges,
    evt_04_times_are_nanoseconds_of_real_work,
    evt_05_only_a_profiling_queue_has_times,
    evt_05_profiling_needs_the_aspect,
);

fn profiling_queue(device: &Device) -> Result<Queue> {
    Queue::builder(device).profiling(true).build()
}

fn evt_04_times_follow_the_edges(device: &Device) -> Outcome {
    need(device, Aspect::Profiling)?;
    let queues = [profiling_queue(device)?, profiling_queue(device)?];
    let (x, y) = (Buffer::from_slice(&[1u32; 256])?, Buffer::<u32>::new(256)?);
    let (add, recorder) = (add_kernel()?, Queue::new(device)?);
    let replays = [false, true].map(|has_task| {
        recorder.record(|| {
            recorder.fill(y.write(), 2)?;
            if has_task {
                recorder.submit(|group| group.update_host(y.read()))?;
            }
            Ok(())
        })
    });
    let replays = replays.into_iter().collect::<Result<Vec<_>>>()?;
    // Held, the commands go out in full batches; otherwise one by one, as they come.
    for (is_held, count) in [(true, 320), (false, 48)] {
        let gate = UserEvent::new();
        let mut events = vec![after(&queues[0], &gate, touch(y.write()))?];
        if !is_held {
            gate.signal();
        }
        for index in 0..count {
            let last = &events[index];
            events.push(after(&queues[index % 2], last, |group| match index {
                3 | 20 => group.host_task(|_| Ok(())),
                5 | 6 => group.replay(&replays[index % 2]),
                _ => match index % 5 {
                    0 => group.fill(y.write(), 1),
                    1 => group.copy(x.read(), y.write()),
                    2 => group.barrier(),
                    3 => group.parallel_for(0, &add, (x.read(), y.read_write())),
                    _ => group.parallel_for(256, &add, (x.read(), y.read_write())),
                },
            })?);
        }
        let signaller = thread::spawn(move || gate.signal());
        // The first query has to wait for all of them.
        let last = events[count].profile()?;
        let times = events.iter().map(Event::profile);
        let times = times.collect::<Result<Vec<_>>>()?;
        assert_eq!(times[count], last);
        for (index, own) in times.iter().enumerate() {
            assert!(
                own.submit <= own.start && own.start <= own.end,
                "{index}: {own:?}"
            );
        }
        for (index, pair) in times.windows(2).enumerate() {
            let is_ordered = pair[0].submit <= pair[1].submit && pair[0].end <= pair[1].start;
            assert!(is_ordered, "{index}: {pair:?}");
        }
        assert!(!is_held || last.submit <= times[0].start);
        signaller.join().expect("it does not panic");
    }
    Ok(())
}

/// Only bounds that no delay can break are checked.
fn evt_04_times_are_nanoseconds_of_real_work(device: &Device) -> Outcome {
    need(device, Aspect::Profiling)?;
    const LEN: usize = 1 << 20;
    let (queue, data) = (profiling_queue(device)?, Buffer::<u32>::new(LEN)?);
    let (nap, begin) = (Duration::from_millis(3), Instant::now());
    let task = queue.submit(|group| {
        group.host_task(move |_| {
            thread::sleep(nap);
            Ok(())
        })
    })?;
    let kernel = after(&queue, &task, |group| {
        group.parallel_for(LEN, &set_kernel()?, (data.write(), 1u32))
    })?;
    let (task, kernel) = (task.profile()?, kernel.profile()?);
    assert!(Duration::from_nanos(task.end - task.start) >= nap);
    // Writing 4 MiB in less would take 20 TB/s.
    assert!(kernel.end - kernel.start > 200, "{kernel:?}");
    assert!(Duration::from_nanos(kernel.end - task.submit) <= begin.elapsed());
    Ok(())
}

fn evt_05_only_a_profiling_queue_has_times(device: &Device) -> Outcome {
    let (queue, gate) = (Queue::new(device)?, UserEvent::new());
    assert!(!queue.is_profiling());
    let finished = queue.barrier()?;
    finished.wait()?;
    let held = after(&queue, &gate, |_| Ok(()))?;
    for event in [finished, held, gate.event(), Event::default()] {
        assert_error(event.profile(), ErrorCode::Invalid, &["profiling"]);
    }
    gate.signal();
    Ok(())
}

fn evt_05_profiling_needs_the_aspect(device: &Device) -> Outcome {
    let weak = LogicalDevice::like(device).without(&[Aspect::Profiling]);
    let refused = profiling_queue(&weak.build());
    assert_error(refused, ErrorCode::FeatureNotSupported, &["profiling"]);
    let is_profiling = profiling_queue(device).is_ok_and(|queue| queue.is_profiling());
    assert_eq!(is_profiling, device.has(Aspect::Profiling));
    Ok(())
}
