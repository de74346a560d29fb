//! Losses with recovery on, at the worst moments.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use wycl::testing::{cancel_failures, fail_submission};
use wycl::{Aspect, Buffer, DType, Device, ErrorCode, Queue, Random, Scan, ScanOp, Tensor};

use super::Rig;
use crate::support::{Outcome, assert_error, eventually, need, need_own};

crate::cases!(
    err_06_recovery_runs_host_tasks_once_and_keeps_every_bit,
    err_06_recovery_with_an_accessor_open_and_an_input_dropped,
    err_06_recovery_from_a_loss_in_a_checkpoint_or_a_recovery,
    err_06_recovery_after_idling_starts_from_a_checkpoint,
    err_06_recovery_can_be_turned_on_and_off,
    err_06_recovery_keeps_times_in_order,
);

fn err_06_recovery_runs_host_tasks_once_and_keeps_every_bit(device: &Device) -> Outcome {
    let (rig, runs) = (Rig::recovering(device)?, Arc::new(AtomicU32::new(0)));
    let (data, counted) = (rig.computed(1)?, runs.clone());
    rig.queue.submit(|group| {
        let data = group.require(data.read_write().range(1, 2)?);
        group.host_task(move |task| {
            task.access(data)?
                .fill(10 + counted.fetch_add(1, Ordering::Relaxed));
            Ok(())
        })
    })?;
    rig.increment(&data)?;
    let noise = Random::new(3).uniform(&rig.queue, DType::F32, &[300_000], -1.0..1.0)?;
    let sums = Tensor::zeros(&rig.queue, DType::F32, &[300_000])?;
    noise.scan_into(Scan::inclusive(ScanOp::Sum), &sums)?;
    let before = sums.to_vec::<f32>()?;
    rig.queue.wait()?;
    rig.lose()?;
    assert!(sums.to_vec::<f32>()? == before);
    assert_eq!(data.to_vec()?, [2, 11, 11, 2, 2, 2, 2, 2]);
    assert_eq!(
        (runs.load(Ordering::Relaxed), rig.counters().recoveries),
        (1, 1)
    );
    Ok(())
}

fn err_06_recovery_with_an_accessor_open_and_an_input_dropped(device: &Device) -> Outcome {
    let rig = Rig::recovering(device)?;
    let (input, output, edited) = (rig.computed(3)?, Buffer::new(8)?, rig.computed(1)?);
    rig.queue.copy(input.read(), output.write())?.wait()?;
    drop(input);
    assert_eq!(rig.counters().live_allocations, 2);
    // This takes the memory that the input had.
    let successor = rig.computed(9)?;

    let mut view = edited.host_read_write()?;
    let held = rig.increment(&edited)?;
    rig.lose()?;
    assert_eq!(
        (output.to_vec()?, successor.to_vec()?),
        (vec![3; 8], vec![9; 8])
    );
    assert_eq!(rig.counters().live_allocations, 3);
    view[0] = 20;
    drop(view);
    held.wait()?;
    rig.lose()?;
    assert_eq!(edited.to_vec()?, [21, 2, 2, 2, 2, 2, 2, 2]);
    Ok(())
}

/// Each round loses the device one submission later, until all of a checkpoint and of a recovery
/// have been hit. An increment that ran twice or never would show.
fn err_06_recovery_from_a_loss_in_a_checkpoint_or_a_recovery(device: &Device) -> Outcome {
    let rig = Rig::recovering(device)?;
    let pair = [rig.computed(1)?, rig.computed(1)?];
    let increment = || pair.iter().try_for_each(|data| rig.increment(data)?.wait());
    let mut expected = 1;
    for is_in_recovery in [false, true] {
        for nth in 1..=4 {
            rig.device.set_journal_size(1 << 30);
            increment()?;
            let before = rig.counters();
            match is_in_recovery {
                true => rig.lose()?,
                false => rig.device.set_journal_size(0),
            }
            fail_submission(&rig.device, nth)?;
            increment()?;
            expected += 2;
            for data in &pair {
                assert_eq!(data.to_vec()?, [expected; 8]);
            }
            cancel_failures(&rig.device)?;
            assert!(rig.counters().recoveries > before.recoveries);
            assert!(is_in_recovery || rig.counters().checkpoints > before.checkpoints);
        }
    }
    Ok(())
}

fn err_06_recovery_after_idling_starts_from_a_checkpoint(device: &Device) -> Outcome {
    let rig = Rig::recovering(device)?;
    let (large, dropped) = (Buffer::from_slice(&[1u32; 1 << 16])?, rig.computed(1)?);
    rig.queue.copy(large.read().range(0, 8)?, dropped.write())?;
    drop(dropped);
    rig.queue.fill(large.write().range(16, 8)?, 2)?.wait()?;
    // Only what changed, and is still there, is saved.
    eventually("a checkpoint", || {
        rig.counters().downloaded_bytes == 32 && rig.counters().checkpoints > 0
    });
    let compilations = rig.counters().compilations;
    rig.lose()?;
    assert_eq!(large.read().range(15, 2)?.to_vec()?, [1, 2]);
    assert_eq!(
        rig.counters().compilations,
        compilations,
        "nothing ran again"
    );
    rig.increment(&large)?;
    assert_eq!(
        large.read().range(0, 17)?.to_vec()?,
        [&[2; 16][..], &[3]].concat()
    );
    Ok(())
}

fn err_06_recovery_can_be_turned_on_and_off(device: &Device) -> Outcome {
    need_own(device)?;
    let rig = Rig::new(device)?;
    let data = rig.computed(1)?;
    rig.device.set_recovery(true)?;
    rig.lose()?;
    assert_eq!(data.to_vec()?, [1; 8]);
    rig.increment(&data)?.wait()?;
    rig.device.set_recovery(false)?;
    rig.increment(&data)?.wait()?;
    assert_eq!(rig.device.memory_usage().on_host, 0);
    rig.lose()?;
    assert_error(rig.device.set_recovery(true), ErrorCode::DeviceLost, &[]);
    rig.device.recover()?;
    assert_error(data.to_vec(), ErrorCode::DataLost, &[]);
    Ok(())
}

fn err_06_recovery_keeps_times_in_order(device: &Device) -> Outcome {
    need(device, Aspect::Profiling)?;
    let rig = Rig::recovering(device)?;
    let (queue, data) = (
        Queue::builder(&rig.device).profiling(true).build()?,
        Buffer::new(8)?,
    );
    fail_submission(&rig.device, 1)?;
    let events = [
        queue.fill(data.write(), 1u32)?,
        queue.fill(data.write(), 2)?,
    ];
    let [first, second] = [events[0].profile()?, events[1].profile()?];
    assert!(
        [
            first.submit,
            first.start,
            first.end,
            second.start,
            second.end
        ]
        .is_sorted()
    );
    assert_eq!(data.to_vec()?, [2; 8]);
    Ok(())
}
