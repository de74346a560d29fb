//! The host's request for some bytes, from its place in the order to its view of them.

use std::sync::Arc;

use super::RawAccess;
use crate::engine::{Claim, Patience, Resource};
use crate::error::{Result, ensure};
use crate::graph::preview::{self, Preview};
use crate::graph::tape;
use crate::memory::HostView;
use crate::process::Process;
use crate::queue::is_read_by_this_task;

/// Dropping it at any stage leaves no claim behind.
pub(super) struct Request {
    access: RawAccess,
    reads: bool,
    claim: Claim,
    /// What a recording would make of the bytes, and the claim on that result.
    preview: Option<(Preview, Claim)>,
}

impl Request {
    /// Takes a place in the order. With `is_owned`, the calling thread will block on it.
    pub fn new(
        mut access: RawAccess,
        reads: bool,
        is_owned: bool,
        patience: Patience,
    ) -> Result<Self> {
        let engine = &Process::current().engine;
        tape::before_host_access(&access);
        access.resource = access.resource.real().clone();
        access.resource.attach(engine);
        if !access.writes && is_read_by_this_task(access.resource.id, &access.footprint) {
            // In the order it would come after the task's graph, or its successors. It gets a copy
            // since it may outlive the task.
            let copy = access.resource.memory.host_copy(&access.footprint)?;
            access.resource = Resource::new(engine, copy, access.resource.usm);
        }
        let RawAccess {
            resource,
            footprint,
            ..
        } = &access;
        ensure!(
            resource.usm.is_none_or(|usm| usm.allows_host),
            Invalid,
            "the host cannot reach a device allocation; copy from it, or use a shared one"
        );
        let reads = reads && access.keep;
        let (writes, may_wait) = (access.writes, patience != Patience::None);
        let claim = |on: &Resource| Claim::new(engine, on, *footprint, writes, is_owned, may_wait);
        let mut preview = None;
        if reads && let Some(recorded) = preview::recorded_writers(resource, footprint) {
            ensure!(
                patience != Patience::None,
                NotReady,
                "a recording writes these bytes, and its preview takes a wait"
            );
            let started = recorded.start(resource, footprint)?;
            let result = claim(&started.result)?;
            preview = Some((started, result));
        }
        Ok(Self {
            claim: claim(resource)?,
            access,
            reads,
            preview,
        })
    }

    fn claims(&self) -> impl Iterator<Item = &Claim> {
        std::iter::once(&self.claim).chain(self.preview.as_ref().map(|(_, claim)| claim))
    }

    pub fn wait(self, patience: Patience) -> Result<Granted> {
        let on_preview = self.preview.as_ref().map(|(_, claim)| claim);
        self.claim.wait(on_preview, patience)?;
        Ok(Granted(self))
    }

    /// As [`Granted::into_view`] after a wait. What takes time is done by a host worker.
    pub async fn awaited_view(self, element_size: usize) -> Result<(HostView, Claim)> {
        for claim in self.claims() {
            claim.granted().await?;
        }
        let granted = Granted(self);
        if granted.is_at_hand() {
            return granted.into_view(element_size);
        }
        let engine = &Process::current().engine;
        (engine
            .promise(move || granted.into_view(element_size))
            .kept())
        .await
    }
}

/// A request whose turn has come.
pub(super) struct Granted(Request);

impl Granted {
    /// The storage whose bytes are shown.
    fn shown(&self) -> &Arc<Resource> {
        let Request {
            access,
            reads,
            preview,
            ..
        } = &self.0;
        if *reads && preview.is_none() {
            preview::warn_if_only_planned(&access.resource, &access.footprint);
        }
        preview
            .as_ref()
            .map_or(&access.resource, |(preview, _)| &preview.result)
    }

    /// Whether [`Self::into_view`] neither waits for a device nor copies.
    fn is_at_hand(&self) -> bool {
        let Request {
            access, preview, ..
        } = &self.0;
        preview.is_none()
            && (!access.keep
                || access.footprint.is_contiguous()
                    && access.resource.memory.is_on_host(&access.footprint))
    }

    /// The view must be dropped before the claim.
    pub fn into_view(self, element_size: usize) -> Result<(HostView, Claim)> {
        let RawAccess {
            resource,
            footprint,
            writes,
            keep,
        } = &self.0.access;
        let shown = &self.shown().memory;
        // SAFETY: the granted claim excludes all conflicting use, and goes along with the view.
        // Nothing but this request can reach the result of its preview.
        let view = unsafe {
            match self.0.preview {
                None => HostView::new(shown, *footprint, *keep, *writes),
                Some(_) => HostView::of_preview(
                    shown,
                    *footprint,
                    writes.then_some(&resource.memory),
                    element_size as u64,
                ),
            }
        }?;
        Ok((view, self.0.claim))
    }

    /// Copies the bytes into `out`, which holds as many zeros.
    pub fn read_into(self, out: &mut [u8]) -> Result<()> {
        let footprint = self.0.access.footprint;
        if footprint.is_contiguous() {
            return self.shown().memory.read_into(footprint.start, out);
        }
        let held = self.into_view(1)?;
        // SAFETY: the view and its claim are alive.
        out.copy_from_slice(unsafe { &*held.0.bytes() });
        Ok(())
    }
}

impl RawAccess {
    /// Waits for the writers and copies the bytes into `out`, which holds as many zeros. With
    /// `previews`, a recording that writes them counts among the writers.
    pub fn read_into(self, previews: bool, out: &mut [u8]) -> Result<()> {
        Request::new(self, previews, true, Patience::Forever)?
            .wait(Patience::Forever)?
            .read_into(out)
    }
}
