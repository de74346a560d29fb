//! A loss without recovery.

use wycl::testing::{fail_submission, lose_device};
use wycl::{Backend, Buffer, Context, Device, ErrorCode, Graph, UserEvent};

use super::Rig;
use crate::support::{Outcome, assert_error, is_adopted};

crate::cases!(
    err_05_a_loss_fails_its_device_and_nothing_else,
    err_06_recover_keeps_what_was_elsewhere,
);

fn advice(device: &Device) -> &'static [&'static str] {
    match is_adopted(device) {
        true => &["recover()"],
        false => &["recover()", "WYCL_RECOVER=1"],
    }
}

fn err_05_a_loss_fails_its_device_and_nothing_else(device: &Device) -> Outcome {
    if device.backend() == Backend::Host {
        assert_error(
            lose_device(device),
            ErrorCode::FeatureNotSupported,
            &["driver"],
        );
        return Ok(device.recover()?);
    }
    let (rig, other) = (Rig::new(device)?, Rig::new(device)?);
    let (viewed, only_here, elsewhere) = (rig.computed(1)?, rig.computed(2)?, other.computed(3)?);
    let view = viewed.host_read()?;
    let (gate, late) = (UserEvent::new(), Buffer::<u32>::new(8)?);
    let held = rig.queue.submit(|group| {
        group.depends_on(&gate);
        group.fill(late.write(), 1)
    })?;

    assert_error(fail_submission(&rig.device, 0), ErrorCode::Invalid, &["0"]);
    fail_submission(&rig.device, 1)?;
    let pending = rig.increment(&Buffer::from_slice(&[0; 8])?)?;
    assert_error(pending.wait(), ErrorCode::DeviceLost, advice(device));
    gate.signal();
    for outcome in [
        held.wait(),
        rig.increment(&elsewhere).map(drop),
        rig.queue.barrier().map(drop),
        only_here.to_vec().map(drop),
        late.to_vec().map(drop),
        other.increment(&only_here).and_then(|event| event.wait()),
        rig.device.status(),
        Context::new(std::slice::from_ref(&rig.device))?.status(),
    ] {
        assert_error(outcome, ErrorCode::DeviceLost, advice(device));
    }
    assert_eq!(*view, [1; 8]);
    other.increment(&elsewhere)?;
    assert_eq!(elsewhere.to_vec()?, [4; 8]);
    Ok(other.device.status()?)
}

fn err_06_recover_keeps_what_was_elsewhere(device: &Device) -> Outcome {
    let rig = Rig::new(device)?;
    let (uploaded, half_read, copy) = (
        Buffer::from_slice(&[4; 8])?,
        rig.computed(5)?,
        Buffer::new(8)?,
    );
    half_read.read().range(0, 4)?.host()?;
    let graph = Graph::new(&rig.device)?;
    graph.add(|group| group.copy(uploaded.read(), copy.write()))?;
    graph.add(|group| group.parallel_for(8, &rig.increment, copy.read_write()))?;
    let executable = graph.finalize()?;
    for round in 1..=2 {
        rig.queue.replay(&executable)?.wait()?;
        rig.lose()?;
        rig.device.recover()?;
        rig.device.recover()?;
        rig.device.status()?;
        assert_eq!(rig.counters().recoveries, round);

        assert_error(copy.to_vec(), ErrorCode::DataLost, &["write them again"]);
        assert_error(rig.increment(&copy)?.wait(), ErrorCode::DataLost, &[]);
        assert_error(copy.host_read(), ErrorCode::DataLost, &[]);
        rig.queue.replay(&executable)?;
        assert_eq!(copy.to_vec()?, [5; 8]);
    }
    assert_error(half_read.to_vec(), ErrorCode::DataLost, &[]);
    rig.queue.fill(half_read.write().range(4, 4)?, 7)?;
    rig.increment(&half_read)?;
    assert_eq!(half_read.to_vec()?, [6, 6, 6, 6, 8, 8, 8, 8]);
    Ok(())
}
