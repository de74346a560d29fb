//! Buffers that hand their final contents to the host.

use super::request::{Granted, Request};
use super::{Buffer, Inner, RawAccess};
use crate::element::Element;
use crate::engine::Patience;
use crate::error::{ErrorCode, Result};
use crate::log;
use crate::process::Process;
use crate::region::Footprint;
use crate::sync::lock;

pub(super) type WriteBack = Box<dyn FnOnce(&[u8]) + Send>;

fn store(granted: Granted, target: impl FnOnce(&[u8])) -> Result<()> {
    let held = granted.into_view(1)?;
    // SAFETY: the view and its claim are alive.
    target(unsafe { &*held.0.bytes() });
    Ok(())
}

fn warn_of(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn(format_args!("a buffer was not written back: {error}"));
    }
}

impl Inner {
    /// Only submitted commands count, so nothing is previewed.
    fn request(&self, is_owned: bool) -> Result<Request> {
        let access = RawAccess {
            resource: self.resource.clone(),
            footprint: Footprint::range(self.start..self.start + self.len),
            writes: false,
            keep: true,
        };
        Request::new(access, false, is_owned, Patience::Forever)
    }

    fn wait_for_writers(&self) -> Result<Granted> {
        self.request(true)?.wait(Patience::Forever)
    }
}

impl<T: Element> Buffer<T> {
    /// Runs `scope` with a buffer that holds `data`, then waits for its writers and stores its
    /// contents in `data`. After an error `data` is unchanged.
    pub fn scoped<R>(data: &mut [T], scope: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let buffer = Self::from_slice(data)?;
        let value = scope(&buffer)?;
        store(buffer.0.wait_for_writers()?, |bytes| {
            data.copy_from_slice(bytemuck::cast_slice(bytes))
        })?;
        Ok(value)
    }

    /// Makes `target` receive the contents, once, when the buffer is closed: by [`Buffer::close`],
    /// or by dropping its last handle. It replaces any earlier target. Sub-buffers and
    /// reinterpretations count as handles of the buffer that they were first cut from.
    ///
    /// That drop waits for the submitted writers, so end any [`UserEvent`](crate::UserEvent) that
    /// holds them first. If a host accessor of this thread holds them, another thread does the wait.
    pub fn set_write_back(&self, target: impl FnOnce(&[T]) + Send + 'static) {
        let _dropped_after_unlocking =
            lock(&self.0.write_back).replace(Box::new(|bytes| target(bytemuck::cast_slice(bytes))));
    }

    /// Turns the write-back off.
    pub fn clear_write_back(&self) {
        let _dropped_after_unlocking = lock(&self.0.write_back).take();
    }

    /// Does the write-back now, if there is one, so that its errors can be seen. The buffer stays
    /// usable. After an error the target is still in place.
    pub fn close(&self) -> Result<()> {
        (self.0.resource).check_not_inherited(&Process::current().engine)?;
        if lock(&self.0.write_back).is_none() {
            return Ok(());
        }
        store(self.0.wait_for_writers()?, |bytes| {
            let target = lock(&self.0.write_back).take();
            if let Some(target) = target {
                target(bytes);
            }
        })
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let Some(target) = lock(&self.write_back).take() else {
            return;
        };
        match self.wait_for_writers() {
            Err(error) if error.code() == ErrorCode::Forked => {}
            Err(error) if error.code() == ErrorCode::WouldDeadlock => {
                let request = self.request(false);
                Process::current().engine.offload(move |allowed| {
                    let granted = allowed
                        .and(request)
                        .and_then(|request| request.wait(Patience::Forever));
                    warn_of(granted.and_then(|granted| store(granted, target)));
                });
            }
            granted => warn_of(granted.and_then(|granted| store(granted, target))),
        }
    }
}
