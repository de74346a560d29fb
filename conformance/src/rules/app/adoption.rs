//! Adopting a device, and living on it beside its application.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;

use wycl::interop::{self, wgpu};
use wycl::testing::counters;
use wycl::{Aspect, Buffer, Device, ErrorCode, Scan, ScanOp, Tensor};

use super::Rig;
use crate::application::{App, SHARED};
use crate::support::{Outcome, assert_error, device_under_test, need_driver, run_probe};

crate::cases!(
    isolated:
    app_01_default_limits_suffice,
    app_01_the_device_has_what_the_application_asked_for,
    app_01_an_unfit_device_is_refused,
    app_01_recovery_stays_off,
    app_02_the_applications_errors_are_its_own,
    app_02_errors_in_its_callbacks_reach_the_application,
    app_02_our_errors_do_not_reach_the_application,
    app_02_a_callback_that_panics_hangs_nothing,
    app_02_the_application_submits_and_polls_meanwhile,
);
crate::cases!(probes: adopt_with_recovery_asked_for);

fn app_01_default_limits_suffice(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let (device, limits) = (&rig.device, rig.device.limits());
    assert_eq!(
        (device.name(), device.backend()),
        (base.name(), base.backend())
    );
    assert_eq!(device.aspects(), []);
    assert_eq!((limits.max_work_group_size, limits.max_bindings), (256, 8));
    assert!(Device::select(device.filter_string()).is_err());

    let values: Vec<i32> = (0..48 * 48).map(|index| index * index % 7 - 3).collect();
    let matrix = Tensor::from_slice(&rig.queue, &values, &[48, 48])?;
    let sums = (matrix.matmul(&matrix)?).scan(Scan::inclusive(ScanOp::Sum).axis(1))?;
    let mut expected = Vec::new();
    for row in values.chunks(48) {
        let mut sum = 0;
        for column in 0..48 {
            sum += (0..48)
                .map(|k| row[k] * values[48 * k + column])
                .sum::<i32>();
            expected.push(sum);
        }
    }
    assert_eq!(sums.to_vec::<i32>()?, expected);
    rig.finish()
}

fn app_01_the_device_has_what_the_application_asked_for(base: &Device) -> Outcome {
    let rig = Rig::of(App::asking(base, |request, adapter| {
        request.required_features = adapter.features() & wgpu::Features::TIMESTAMP_QUERY;
        request.required_limits.max_buffer_size = 64 << 20;
    })?)?;
    let has_stamps = rig
        .app
        .gpu
        .features()
        .contains(wgpu::Features::TIMESTAMP_QUERY);
    assert_eq!(rig.device.has(Aspect::Profiling), has_stamps);
    assert!(rig.device.limits().max_allocation_bytes <= 64 << 20);
    rig.finish()
}

fn app_01_an_unfit_device_is_refused(base: &Device) -> Outcome {
    let weak = App::asking(base, |request, _| {
        request.required_limits = wgpu::Limits::downlevel_defaults();
    })?;
    let words = ["max_storage_buffers_per_shader_stage = 4", "needs 8"];
    assert_error(weak.adopt(), ErrorCode::FeatureNotSupported, &words);
    let app = App::beside(base)?;
    let mismatched = interop::adopt(&app.gpu, &weak.queue);
    assert_error(mismatched, ErrorCode::Invalid, &["queue", "another"]);
    assert_eq!([weak.heard(), app.heard()], [[""; 0]; 2]);
    app.gpu.destroy();
    assert_error(app.adopt(), ErrorCode::DeviceLost, &["destroyed"]);
    Ok(())
}

fn adopt_with_recovery_asked_for() -> Outcome {
    let rig = Rig::new(&device_under_test()?)?;
    let refused = rig.device.set_recovery(true);
    assert_error(refused, ErrorCode::FeatureNotSupported, &["application"]);
    let data = rig.computed(3)?;
    assert_eq!(rig.device.memory_usage().on_host, 0);
    wycl::testing::lose_device(&rig.device)?;
    assert_error(data.to_vec(), ErrorCode::DeviceLost, &["application"]);
    assert_eq!(counters(&rig.device)?.recoveries, 0);
    Ok(())
}

fn app_01_recovery_stays_off(base: &Device) -> Outcome {
    need_driver(base)?;
    run_probe(
        "adopt_with_recovery_asked_for",
        base,
        &[("WYCL_RECOVER", "1")],
    )
    .map(drop)
}

fn make_a_mistake(gpu: &wgpu::Device) {
    drop(gpu.create_buffer(&wgpu::BufferDescriptor {
        label: Some("mistaken"),
        size: 16,
        usage: wgpu::BufferUsages::empty(),
        mapped_at_creation: false,
    }));
}

fn app_02_the_applications_errors_are_its_own(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let (app, data) = (&rig.app, rig.computed(1)?);
    // wgpu drops this submission, which uses a buffer of ours.
    let lease = interop::lend(&rig.device, data.read_write())?;
    let mut encoder = app.gpu.create_command_encoder(&Default::default());
    let gone = app.buffer(32, SHARED);
    encoder.copy_buffer_to_buffer(&gone, 0, lease.buffer(), 0, 32);
    let commands = encoder.finish();
    gone.destroy();
    app.queue.submit([commands]);
    drop(lease);
    assert!(matches!(&app.heard()[..], [error] if error.contains("destroyed")));

    // A scope of the application's outlasts our calls on its thread.
    let scope = app.gpu.push_error_scope(wgpu::ErrorFilter::Validation);
    rig.increment(&data)?;
    assert_eq!(data.to_vec()?, [2; 8]);
    make_a_mistake(&app.gpu);
    rig.increment(&data)?;
    assert_eq!(data.to_vec()?, [3; 8]);
    let caught = pollster::block_on(scope.pop());
    assert!(caught.is_some_and(|error| error.to_string().contains("mistaken")));
    rig.finish()
}

fn app_02_errors_in_its_callbacks_reach_the_application(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let data = rig.computed(1)?;
    // With the device idle, our next submission runs the callback. Behind work, a poll may.
    for is_behind_work in [false, true] {
        if is_behind_work {
            rig.increment(&data)?;
        }
        let (gpu, (report, has_run)) = (rig.app.gpu.clone(), mpsc::channel());
        rig.app.queue.on_submitted_work_done(move || {
            make_a_mistake(&gpu);
            report.send(()).expect("the case waits");
        });
        rig.increment(&data)?.wait()?;
        data.to_vec()?;
        has_run.recv()?;
        let mut heard = Vec::new();
        crate::support::eventually("the error comes", || {
            heard = rig.app.heard();
            !heard.is_empty()
        });
        assert!(matches!(&heard[..], [error] if error.contains("mistaken")));
    }
    assert_eq!(data.to_vec()?, [4; 8]);
    rig.finish()
}

fn app_02_our_errors_do_not_reach_the_application(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    // The application keeps a buffer past its lease, and destroys it once it serves another.
    let first = rig.computed(1)?;
    let kept = interop::lend(&rig.device, first.read())?.buffer().clone();
    drop(first);
    let second = rig.computed(2)?;
    kept.destroy();
    let scope = rig.app.gpu.push_error_scope(wgpu::ErrorFilter::Validation);
    let failed = rig.increment(&second).and_then(|event| event.wait());
    assert_error(failed, ErrorCode::Runtime, &["given up", "destroyed"]);
    assert!(pollster::block_on(scope.pop()).is_none());
    rig.device.recover()?;
    rig.finish()
}

fn app_02_a_callback_that_panics_hangs_nothing(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let data = rig.computed(1)?;
    rig.settle()?;
    // Unlike `panic!`, this prints nothing.
    (rig.app.queue).on_submitted_work_done(|| std::panic::resume_unwind(Box::new("on purpose")));
    assert_error(data.to_vec(), ErrorCode::Runtime, &["on purpose"]);
    rig.device.recover()?;
    rig.finish()
}

fn app_02_the_application_submits_and_polls_meanwhile(base: &Device) -> Outcome {
    const ROUNDS: u32 = 60;
    let rig = Rig::new(base)?;
    let (app, is_over) = (&rig.app, AtomicBool::new(false));
    let render = || {
        for frame in (0..).take_while(|&frame| frame < 4 || !is_over.load(Ordering::Relaxed)) {
            let buffer = app.buffer_of(&[frame; 64]);
            assert_eq!(app.read(buffer.slice(..))?, [frame; 64]);
            buffer.destroy();
            make_a_mistake(&app.gpu);
            assert_eq!(app.heard().len(), 1);
        }
        Outcome::Ok(())
    };
    let compute = || {
        let data = Buffer::<u32>::new(5000)?;
        for round in 0..ROUNDS {
            rig.increment(&data)?;
            assert!(
                data.host_read_write()?
                    .iter()
                    .all(|&it| it == 2 * round + 1)
            );
            rig.increment(&data)?;
            let lease = interop::lend(&rig.device, data.read())?;
            assert_eq!(app.read(lease.slice())?, [2 * round + 2; 5000]);
        }
        Outcome::Ok(())
    };
    std::thread::scope(|scope| {
        let [rendering, computing] = [scope.spawn(render), scope.spawn(compute)];
        let computed = computing.join();
        is_over.store(true, Ordering::Relaxed);
        let outcomes = [computed, rendering.join()];
        (outcomes.into_iter()).try_for_each(|outcome| outcome.expect("both sides get their values"))
    })?;
    rig.finish()
}
