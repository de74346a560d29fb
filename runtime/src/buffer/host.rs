//! Host accessors.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use super::Accessor;
use super::mode::{Mode, Read, Writable};
use super::request::Request;
use crate::dims::Dims;
use crate::element::{Element, zeroed_vec};
use crate::engine::{Claim, Patience};
use crate::error::{Result, ensure};
use crate::memory::HostView;

/// Who holds a [`HostAccessor`].
pub mod owner {
    use std::marker::PhantomData;

    /// The thread that made it, from which it cannot move. That is how a wait that it would block
    /// for ever can be told from one that another thread will end.
    #[derive(Debug)]
    pub struct ThisThread(PhantomData<*const ()>);

    /// Nobody: it was awaited, and may move between threads.
    #[derive(Debug)]
    pub struct AnyThread(());

    /// A running host task.
    #[derive(Debug)]
    pub struct Task<'task>(PhantomData<&'task ()>);
}

/// What is given up when a host accessor is dropped.
#[expect(dead_code, reason = "the fields act by being dropped")]
pub(crate) enum Release {
    Claim(Claim),
    /// A host task counts the holders of this.
    Loan(Arc<()>),
}

/// The elements of an [`Accessor`]'s range as a slice in row-major order.
///
/// While it lives, later conflicting commands are held. Dropping it lets them go and publishes
/// its writes.
pub struct HostAccessor<T, M, O = owner::ThisThread> {
    // The view commits as it drops, which must come before the release.
    view: HostView,
    _release: Release,
    dims: Dims,
    types: PhantomData<(fn() -> (T, M), O)>,
}

impl<T: Element, M: Mode, O> HostAccessor<T, M, O> {
    /// # Safety
    /// `view` must be aligned for `T`, and writable if `M` is, until `release` is dropped.
    pub(crate) unsafe fn new(view: HostView, release: Release, dims: Dims) -> Self {
        Self {
            view,
            _release: release,
            dims,
            types: PhantomData,
        }
    }

    fn of((view, claim): (HostView, Claim), dims: Dims) -> Self {
        // SAFETY: the request came from an `Accessor<T, M>`, whose start is aligned.
        unsafe { Self::new(view, Release::Claim(claim), dims) }
    }

    /// The size of the range along each dimension.
    pub fn dims(&self) -> Dims {
        self.dims
    }
}

impl<T: Element, M: Mode, O> Deref for HostAccessor<T, M, O> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: nothing else writes these bytes while we hold them.
        bytemuck::cast_slice(unsafe { &*self.view.bytes() })
    }
}

impl<T: Element, M: Writable, O> DerefMut for HostAccessor<T, M, O> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: a writer holds its bytes alone.
        bytemuck::cast_slice_mut(unsafe { &mut *self.view.bytes() })
    }
}

impl<T: Element + fmt::Debug, M: Mode, O> fmt::Debug for HostAccessor<T, M, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

impl<T: Element, M: Mode> Accessor<T, M> {
    /// Blocks until every earlier conflicting command or host accessor has ended, then shows the
    /// range. This works whoever holds a graph on the buffer.
    ///
    /// While a queue records commands that write the range, a reader sees a *preview*: what those
    /// commands would produce. No buffer changes by that.
    ///
    /// # Errors
    /// `WouldDeadlock` if the wait depends on a host accessor of this thread, and
    /// `DependencyFailed` if a command that should have written the range failed.
    pub fn host(self) -> Result<HostAccessor<T, M>> {
        self.host_within(Patience::Forever)
    }

    /// As [`Accessor::host`], but `NotReady` instead of waiting for other users.
    pub fn try_host(self) -> Result<HostAccessor<T, M>> {
        self.host_within(Patience::None)
    }

    /// As [`Accessor::host`], but `Timeout` if other users have not ended in time.
    pub fn host_timeout(self, timeout: Duration) -> Result<HostAccessor<T, M>> {
        self.host_within(Patience::of(timeout))
    }

    fn host_within(self, patience: Patience) -> Result<HostAccessor<T, M>> {
        let dims = self.dims();
        let granted = Request::new(self.raw(), M::READS, true, patience)?.wait(patience)?;
        Ok(HostAccessor::of(granted.into_view(size_of::<T>())?, dims))
    }

    /// As [`Accessor::host`], on any executor. The request takes its place in the order at this
    /// call; dropping the future gives it up.
    pub fn host_async(
        self,
    ) -> impl Future<Output = Result<HostAccessor<T, M, owner::AnyThread>>> + Send {
        let dims = self.dims();
        let request = Request::new(self.raw(), M::READS, false, Patience::Forever);
        async move {
            let held = request?.awaited_view(size_of::<T>()).await?;
            Ok(HostAccessor::of(held, dims))
        }
    }
}

impl<T: Element> Accessor<T, Read> {
    /// Waits as [`Accessor::host`] does, and copies the range.
    pub fn to_vec(self) -> Result<Vec<T>> {
        let mut values = zeroed_vec(self.len())?;
        self.raw()
            .read_into(true, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Waits as [`Accessor::host`] does, and copies the range to the start of `out`.
    pub fn copy_to_slice(self, out: &mut [T]) -> Result<()> {
        let len = self.len();
        ensure!(
            len <= out.len(),
            Invalid,
            "cannot copy {len} elements into a slice of {}",
            out.len()
        );
        out[..len].copy_from_slice(&self.host()?);
        Ok(())
    }
}
