//! Host accessors and host tasks.

use wycl::{Buffer, Device, ErrorCode, Queue};

use crate::cases;
use crate::support::{Outcome, assert_error};

cases!(host_12_a_wait_on_ones_own_accessor_is_refused);

fn host_12_a_wait_on_ones_own_accessor_is_refused(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let buffer = Buffer::from_slice(&[1, 2, 3])?;
    let view = buffer.host_read()?;
    let fill = queue.fill(buffer.write(), 7)?;
    assert_error(fill.wait(), ErrorCode::WouldDeadlock, &["bytes 0..12"]);
    assert_eq!(*view, [1, 2, 3]);
    drop(view);
    fill.wait()?;
    assert_eq!(*buffer.host_read()?, [7, 7, 7]);
    Ok(())
}
