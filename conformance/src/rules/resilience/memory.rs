//! More data than the device holds.

use wycl::testing::{fail_allocation, fail_submission};
use wycl::{Buffer, Device, ErrorCode, Result};

use super::Rig;
use crate::support::{Outcome, assert_error, eventually, is_adopted, report, trials};

crate::cases!(
    err_04_a_working_set_of_four_times_the_limit,
    err_04_the_least_recently_used_buffer_goes_first,
    err_04_only_a_command_that_cannot_fit_fails,
    err_04_an_idle_device_gives_its_pool_back,
);

const LIMIT: u64 = 1 << 20;

/// Copies and increments random ranges of buffers with `bytes` in all, and checks them against vectors.
pub(super) fn churn(rig: &Rig, bytes: u64, steps: u64, seed: u64) -> Result<()> {
    const BUFFERS: u64 = 16;
    let (mut rng, mean) = (
        fastrand::Rng::with_seed(seed),
        (bytes / 4 / BUFFERS) as usize,
    );
    let lens = (0..BUFFERS as usize).map(|index| mean / 2 + mean * index / (BUFFERS as usize - 1));
    let mut model: Vec<Vec<u32>> = lens.map(|len| (0..len as u32).collect()).collect();
    let buffers: Vec<_> = model
        .iter()
        .map(|values| Buffer::from_slice(values))
        .collect::<Result<_>>()?;
    for step in 0..BUFFERS + steps {
        let (from, to) = (rng.usize(..model.len()), (step * 7 % BUFFERS) as usize);
        let len = rng.usize(1..=mean / 2);
        let [src, dst] = [from, to].map(|index| rng.usize(..=model[index].len() - len));
        match if step < BUFFERS { 0 } else { rng.u8(..5) } {
            0 => {
                rig.increment(&buffers[to])?;
                model[to].iter_mut().for_each(|value| *value += 1);
            }
            1 => assert!(buffers[to].read().range(dst, len)?.to_vec()? == model[to][dst..][..len]),
            2 => {
                buffers[to].read_write().range(dst, len)?.host()?.reverse();
                model[to][dst..][..len].reverse();
            }
            _ if from == to => {
                rig.queue.fill(buffers[to].write(), step as u32)?;
                model[to].fill(step as u32);
            }
            _ => {
                rig.queue.copy(
                    buffers[from].read().range(src, len)?,
                    buffers[to].write().range(dst, len)?,
                )?;
                let moved = model[from][src..][..len].to_vec();
                model[to][dst..][..len].copy_from_slice(&moved);
            }
        }
    }
    for (buffer, values) in buffers.iter().zip(model) {
        assert!(buffer.to_vec()? == values);
    }
    Ok(())
}

fn err_04_a_working_set_of_four_times_the_limit(device: &Device) -> Outcome {
    let steps = trials(100)?;
    let mut rigs = vec![Rig::new(device)?];
    if !is_adopted(device) {
        rigs.push(Rig::recovering(device)?);
    }
    for (rig, losses) in rigs.iter().zip([0, 2]) {
        rig.device.set_memory_limit(Some(LIMIT))?;
        (1..=losses).try_for_each(|loss| fail_submission(&rig.device, loss * steps / 2 + 1))?;
        std::thread::scope(|scope| {
            let other = scope.spawn(|| churn(rig, 2 * LIMIT, steps, 1));
            churn(rig, 4 * LIMIT, steps, 2).and(other.join().expect("its results are right"))
        })?;
        let (usage, counters) = (rig.device.memory_usage(), rig.counters());
        assert!(usage.held <= LIMIT && usage.peak <= LIMIT, "{usage:?}");
        assert!(
            counters.evictions > 0 && counters.recoveries == losses,
            "{counters:?}"
        );
        report(format_args!(
            "{steps} steps in each of two threads: {usage:?}, {counters:?}"
        ));
    }
    Ok(())
}

fn quarter(rig: &Rig) -> Result<Buffer<u32>> {
    let data = Buffer::new(LIMIT as usize / 16)?;
    rig.queue.fill(data.write(), 1)?.wait().map(|()| data)
}

fn err_04_the_least_recently_used_buffer_goes_first(device: &Device) -> Outcome {
    let rig = Rig::new(device)?;
    let four: Vec<_> = (0..4).map(|_| quarter(&rig)).collect::<Result<_>>()?;
    rig.device.set_memory_limit(Some(LIMIT))?;
    rig.increment(&four[0])?.wait()?;
    let fifth = quarter(&rig)?;
    for used in [&four[0], &four[2], &four[3], &fifth] {
        rig.increment(used)?.wait()?;
    }
    let usage = rig.device.memory_usage();
    assert_eq!(
        (usage.in_use, usage.on_host, rig.counters().evictions),
        (LIMIT, LIMIT / 4, 1)
    );

    // What waits on the host is out of the way of a loss too.
    rig.lose()?;
    rig.device.recover()?;
    rig.increment(&four[1])?;
    assert!(four[1].to_vec()?.iter().all(|&value| value == 2));
    rig.device.set_memory_limit(Some(LIMIT / 8))?;
    assert_eq!(rig.device.memory_usage().held, 0);
    Ok(())
}

fn err_04_only_a_command_that_cannot_fit_fails(device: &Device) -> Outcome {
    let rig = Rig::new(device)?;
    assert_error(
        rig.device.set_memory_limit(Some(512)),
        ErrorCode::Invalid,
        &["512"],
    );
    // Not a size that the pool would choose.
    let limit = LIMIT + 256;
    rig.device.set_memory_limit(Some(limit))?;
    let (small, words) = (rig.computed(1)?, limit as usize / 4);
    let too_large = Buffer::from_slice(&vec![3; words + 1])?;
    let numbers = [&limit.to_string()[..], "WYCL_MEMORY_LIMIT"];
    assert_error(
        rig.increment(&too_large),
        ErrorCode::MemoryAllocation,
        &numbers,
    );
    assert_eq!(
        (too_large.to_vec()?[words], rig.counters().evictions),
        (3, 0)
    );
    let just_fits = Buffer::from_slice(&vec![3; words])?;
    rig.increment(&just_fits)?;
    assert_eq!(just_fits.to_vec()?[words - 1], 4);

    let unlucky = Buffer::<u32>::new(8)?;
    fail_allocation(&rig.device, 1)?;
    assert_error(
        rig.queue.fill(unlucky.write(), 1)?.wait(),
        ErrorCode::MemoryAllocation,
        &["test"],
    );
    assert_error(unlucky.to_vec(), ErrorCode::DependencyFailed, &["allocate"]);
    rig.queue.copy(small.read(), unlucky.write())?;
    assert_eq!((unlucky.to_vec()?, just_fits.to_vec()?[0]), (vec![1; 8], 4));
    Ok(())
}

fn err_04_an_idle_device_gives_its_pool_back(device: &Device) -> Outcome {
    let rig = Rig::new(device)?;
    rig.device.set_memory_limit(Some(LIMIT))?;
    let (kept, dropped) = (quarter(&rig)?, quarter(&rig)?);
    for (data, left) in [(dropped, LIMIT / 4), (kept, 0)] {
        drop(data);
        assert_eq!(rig.device.memory_usage().in_use, left);
        eventually("the pool is freed", || {
            rig.device.memory_usage().held == left
        });
    }
    assert_eq!(rig.device.memory_usage().peak, LIMIT / 2);
    Ok(())
}
