//! Buffers that hand their final contents to the host.

use super::request::{Granted, Request};
use super::{Buffer, Inner, RawAccess};
use crate::element::Element;
use crate::engine::Patience;
use crate::error::{ErrorCode, Result};
use crate::fork::Origin;
use crate::log;
use crate::process::Process;
use crate::region::Footprint;

/// A forked child leaves the write-back to its parent.
pub(super) type WriteBack = (Origin, Box<dyn FnOnce(&[u8]) + Send>);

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
        let target = Box::new(|bytes: &[u8]| target(bytemuck::cast_slice(bytes)));
        let _dropped_after_unlocking =
            (self.0.write_back.lock()).replace((Origin::default(), target));
    }

    /// Turns the write-back off.
    pub fn clear_write_back(&self) {
        let _dropped_after_unlocking = self.0.write_back.lock().take();
    }

    /// Does the write-back now, if there is one, so that its errors can be seen. The buffer stays
    /// usable. After an error the target is still in place.
    pub fn close(&self) -> Result<()> {
        let Some(origin) = self.0.write_back.lock().as_ref().map(|target| target.0) else {
            return Ok(());
        };
        origin.check()?;
        store(self.0.wait_for_writers()?, |bytes| {
            let target = self.0.write_back.lock().take();
            if let Some((_, target)) = target {
                target(bytes);
            }
        })
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let Some((_, target)) = self.write_back.get_mut().take_if(|it| it.0.is_here()) else {
            return;
        };
        match self.wait_for_writers() {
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
