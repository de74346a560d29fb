//! The end of an adopted device, and of its process.

use std::sync::Arc;

use wycl::interop::{self, wgpu};
use wycl::{Buffer, Device, ErrorCode, UserEvent};

use super::Rig;
use crate::rules::workbench::Workbench;
use crate::support::{
    Outcome, assert_error, device_under_test, eventually, need_driver, run_probe,
};

crate::cases!(
    isolated:
    app_06_the_application_destroys_its_device,
    app_06_the_application_destroys_its_device_during_transfers,
    app_06_a_driver_loses_the_device,
    app_06_giving_up_leaves_the_application_its_device,
    app_06_either_side_may_let_go_first,
    app_06_a_process_exits_with_leases_out,
);
crate::cases!(probes: exit_with_leases_out);

/// Ends the device with `end` while a lease, a request and a command are open.
fn check_loss(base: &Device, reason: &str, end: impl FnOnce(&wgpu::Device)) -> Outcome {
    let rig = Rig::new(base)?;
    let (data, on_host, gate) = (rig.computed(1)?, rig.computed(2)?, UserEvent::new());
    on_host.host_read()?;
    let lease = interop::lend(&rig.device, on_host.read())?;
    let held = rig.queue.submit(|group| {
        group.depends_on(&gate);
        group.fill(data.write(), 3)
    })?;
    let request = interop::lend_async(&rig.device, data.read());
    let scope = rig.app.gpu.push_error_scope(wgpu::ErrorFilter::Validation);
    end(&rig.app.gpu);
    gate.signal();
    for outcome in [
        held.wait(),
        pollster::block_on(request).map(drop),
        rig.device.status(),
        rig.device.recover(),
        rig.increment(&data).map(drop),
        interop::lend(&rig.device, on_host.read()).map(drop),
    ] {
        assert_error(outcome, ErrorCode::DeviceLost, &["adopt"]);
    }
    assert!(pollster::block_on(scope.pop()).is_none());
    drop(lease);
    rig.app.gpu.poll(wgpu::PollType::wait_indefinitely())?;
    assert_eq!(rig.app.heard(), [reason]);

    let next = Rig::new(base)?;
    next.increment(&on_host)?;
    assert_eq!(on_host.to_vec()?, [3; 8]);
    next.finish()
}

fn app_06_the_application_destroys_its_device(base: &Device) -> Outcome {
    check_loss(base, "Destroyed", wgpu::Device::destroy)
}

fn app_06_a_driver_loses_the_device(base: &Device) -> Outcome {
    check_loss(base, "Unknown", |gpu| {
        let core = gpu.as_core().expect("it is native");
        core.handle_hal_error(wgpu::hal::DeviceError::Lost);
    })
}

fn app_06_the_application_destroys_its_device_during_transfers(base: &Device) -> Outcome {
    for rounds in 1..5 {
        let rig = Rig::new(base)?;
        let (report, progress) = std::sync::mpsc::channel();
        let transfer = || -> wycl::Result<()> {
            let data = Buffer::<u32>::new(1 << 18)?;
            (1..).try_for_each(|round| {
                rig.increment(&data)?;
                assert!(data.host_read_write()?.iter().all(|&value| value == round));
                report.send(()).expect("the case listens");
                Ok(())
            })
        };
        let ended = std::thread::scope(|scope| {
            let transferring = scope.spawn(transfer);
            for _ in 0..rounds {
                eventually("a round ends", || progress.try_recv().is_ok());
            }
            rig.app.gpu.destroy();
            transferring.join().expect("it gets no wrong value")
        });
        assert_error(ended, ErrorCode::DeviceLost, &[]);
        assert!(rig.app.heard().iter().all(|heard| heard == "Destroyed"));
    }
    Ok(())
}

fn app_06_giving_up_leaves_the_application_its_device(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let theirs = rig.app.buffer_of(&[1; 4]);
    let data = interop::wrap::<u32>(&rig.device, &theirs)?;
    rig.increment(&data)?.wait()?;
    wycl::testing::lose_device(&rig.device)?;
    assert_error(rig.device.status(), ErrorCode::DeviceLost, &["recover()"]);
    assert_eq!(rig.app.read(theirs.slice(..))?, [2; 4]);
    rig.device.recover()?;
    assert_error(data.to_vec(), ErrorCode::DataLost, &[]);
    rig.queue.fill(data.write(), 7)?.wait()?;
    assert_eq!(rig.app.read(theirs.slice(..))?, [7; 4]);
    rig.finish()
}

fn app_06_either_side_may_let_go_first(base: &Device) -> Outcome {
    for is_application_first in [false, true] {
        let rig = Rig::new(base)?;
        let data = rig.computed(1)?;
        let weak = Arc::downgrade(&rig.app.gpu.as_core().expect("it is native"));
        let Rig { app, ours } = rig;
        let Workbench { device, queue, .. } = ours;
        if is_application_first {
            drop(app);
            queue.fill(data.write().range(0, 4)?, 2)?;
            assert_eq!(data.to_vec()?, [2, 2, 2, 2, 1, 1, 1, 1]);
            drop((device, queue, data));
        } else {
            let ours = Arc::downgrade(&app.queue.as_core().expect("it is native"));
            drop((device, queue, data));
            eventually("wycl lets go of the queue", || ours.strong_count() == 1);
            assert_eq!(app.read(app.buffer_of(&[3]).slice(..))?, [3]);
            assert_eq!(app.heard(), [""; 0]);
            drop(app);
        }
        eventually("the wgpu device is freed", || weak.strong_count() == 0);
    }
    Ok(())
}

fn exit_with_leases_out() -> Outcome {
    let rig = Rig::new(&device_under_test()?)?;
    let data = interop::wrap::<u32>(&rig.device, &rig.app.buffer_of(&[1; 1024]))?;
    let lease = interop::lend(&rig.device, data.read())?;
    rig.increment(&data)?;
    let request = interop::lend_async(&rig.device, data.write());
    #[cfg(unix)]
    {
        let mut inherited = Some(lease);
        crate::rules::ctx::fork::in_child(|| {
            drop(inherited.take());
            for outcome in [
                rig.app.adopt().map(drop),
                rig.increment(&data).map(drop),
                interop::lend(&rig.device, data.read()).map(drop),
                data.to_vec().map(drop),
            ] {
                assert_error(outcome, ErrorCode::Forked, &["fork"]);
            }
            Ok(())
        })?;
        rig.finish()?;
        std::mem::forget(inherited);
    }
    #[cfg(not(unix))]
    std::mem::forget(lease);
    let busy = Buffer::<u32>::new(1 << 16)?;
    (0..200).try_for_each(|_| rig.increment(&busy).map(drop))?;
    std::mem::forget(request);
    Ok(())
}

fn app_06_a_process_exits_with_leases_out(base: &Device) -> Outcome {
    need_driver(base)?;
    run_probe("exit_with_leases_out", base, &[]).map(drop)
}
