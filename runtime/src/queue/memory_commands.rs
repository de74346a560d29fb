//! Fills and copies of accessors.

use std::sync::{Arc, Mutex};

use wycl_shaders::{Memory, View};

use super::CommandGroup;
use super::draft::{Action, CommandKind};
use crate::buffer::mode::{Read, Writable};
use crate::buffer::{Accessor, Buffer, Operand, RawAccess};
use crate::element::{Element, pattern, zeroed_vec};
use crate::error::{Result, ensure, error};
use crate::op::Builtin;
use crate::region::Footprint;
use crate::sync::lock;

/// Where a copy to the host leaves its values.
#[derive(Clone, Debug)]
pub struct Download<T>(Arc<Mutex<Option<Vec<T>>>>);

impl<T> Download<T> {
    /// The values of the latest run of the copy. `NotReady` until its event is complete, and
    /// after they have been taken.
    pub fn take(&self) -> Result<Vec<T>> {
        lock(&self.0).take().ok_or_else(|| {
            error!(
                NotReady,
                "the copy to the host has not run; wait for its event"
            )
        })
    }
}

fn overwritten(access: RawAccess) -> RawAccess {
    RawAccess {
        keep: false,
        ..access
    }
}

/// A copy of all of `src` to as many bytes at the start of `dst`.
pub(crate) fn copy_op(dst: &RawAccess, src: RawAccess, element_sizes: u64) -> Builtin<Operand> {
    let whole = [dst.footprint];
    let pieces: Vec<Footprint> = match src.footprint.size() {
        size if size == dst.footprint.size() => whole.into(),
        0 => vec![Footprint::range(0..0)],
        size => dst.footprint.prefix(size).collect(),
    };
    let width = pieces
        .iter()
        .fold(src.footprint.unit(element_sizes), |width, piece| {
            piece.unit(width)
        });
    let operand = |&footprint| {
        overwritten(RawAccess {
            footprint,
            ..dst.clone()
        })
        .into_operand(width)
    };
    let (mut dst, mut src): (Vec<_>, _) = (
        pieces.iter().map(operand).collect(),
        src.into_operand(width),
    );
    let reshape = |flat: &mut View, like: &View| {
        *flat = View::contiguous(flat.memory, flat.offset, flat.width, &like.shape)
    };
    match dst.as_mut_slice() {
        [only] if only.view.shape == src.view.shape => {}
        [only] if only.access.footprint.is_contiguous() => reshape(&mut only.view, &src.view),
        [only] if src.access.footprint.is_contiguous() => reshape(&mut src.view, &only.view),
        _ => return Builtin::Repack { dst, src },
    }
    Builtin::Copy {
        dst: dst.remove(0),
        src,
    }
}

impl CommandGroup {
    /// Sets every element of `dst` to `value`.
    pub fn fill<T: Element>(&mut self, dst: Accessor<T, impl Writable>, value: T) -> Result<()> {
        self.fill_bytes(dst.raw(), bytemuck::bytes_of(&value))
    }

    /// Sets every byte of `dst` to `byte`.
    pub fn memset<T: Element>(&mut self, dst: Accessor<T, impl Writable>, byte: u8) -> Result<()> {
        self.fill_bytes(dst.raw(), &[byte])
    }

    pub(crate) fn fill_bytes(&mut self, dst: RawAccess, element: &[u8]) -> Result<()> {
        let width = dst.footprint.unit(element.len() as u64);
        let mut dst = overwritten(dst).into_operand(width);
        let unit = &element[..width as usize];
        if element.chunks(unit.len()).all(|other| other == unit) {
            return self.set(
                CommandKind::Fill,
                Action::Builtin(Builtin::Fill {
                    dst,
                    pattern: pattern(unit),
                }),
            );
        }
        // Any other pattern is a copy from one element, repeated by strides of zero.
        let units = element.len() as u64 / width;
        let last = dst.view.shape.len() - 1;
        dst.view.shape[last] /= units;
        dst.view.strides[last] = units as i64;
        dst.view.shape.push(units);
        dst.view.strides.push(1);
        let mut view = View::contiguous(Memory::Operand(0), 0, dst.view.width, &dst.view.shape);
        view.strides[..=last].fill(0);
        let access = Buffer::from_slice(element)?.read().raw();
        let src = Operand { access, view };
        self.set(
            CommandKind::Fill,
            Action::Builtin(Builtin::Copy { dst, src }),
        )
    }

    /// Copies the bytes of `src` to the start of `dst`, each in row-major order. If the two
    /// overlap, the result is as if `src` had been read in full first.
    pub fn copy<T: Element, U: Element>(
        &mut self,
        src: Accessor<T, Read>,
        dst: Accessor<U, impl Writable>,
    ) -> Result<()> {
        let sizes = size_of::<T>() | size_of::<U>();
        self.copy_bytes(src.raw(), dst.raw(), sizes as u64)
    }

    /// `element_sizes` is the bitwise or of those of the two sides.
    pub(crate) fn copy_bytes(
        &mut self,
        src: RawAccess,
        dst: RawAccess,
        element_sizes: u64,
    ) -> Result<()> {
        let (bytes, room) = (src.footprint.size(), dst.footprint.size());
        ensure!(
            bytes <= room,
            Invalid,
            "cannot copy {bytes} bytes into a range of {room} bytes"
        );
        let op = copy_op(&dst, src, element_sizes);
        self.set(CommandKind::Copy, Action::Builtin(op))?;
        if bytes < room {
            // The whole accessor counts towards dependencies, so the rest is reserved.
            self.draft.required.push(RawAccess {
                writes: false,
                ..overwritten(dst)
            });
        }
        Ok(())
    }

    /// Copies `data`, as it is at this call, to the start of `dst`.
    pub fn copy_from_host<T: Element>(
        &mut self,
        data: &[T],
        dst: Accessor<T, impl Writable>,
    ) -> Result<()> {
        self.copy(Buffer::from_slice(data)?.read(), dst)
    }

    /// Copies `src` into memory that the returned handle gives out once the command is complete.
    pub fn copy_to_host<T: Element>(&mut self, src: Accessor<T, Read>) -> Result<Download<T>> {
        let download = Download(Arc::default());
        let slot = download.0.clone();
        self.on_host_with(CommandKind::Copy, src, move |src, is_preview| {
            if !is_preview {
                let mut values = zeroed_vec(src.len())?;
                values.copy_from_slice(src);
                *lock(&slot) = Some(values);
            }
            Ok(())
        })?;
        Ok(download)
    }

    /// Brings `range` to the device ahead of its use.
    pub fn prefetch<T: Element>(&mut self, range: Accessor<T, Read>) -> Result<()> {
        self.set(CommandKind::Prefetch, Action::Nothing)?;
        self.require(range);
        Ok(())
    }

    /// Takes a hint about the use of `range`, as SYCL's `mem_advise` does. No backend has a use
    /// for one, so the command only takes its place among events and in its queue.
    pub fn mem_advise<T: Element>(&mut self, range: Accessor<T, Read>, _advice: i32) -> Result<()> {
        self.set(CommandKind::Prefetch, Action::Nothing)?;
        self.draft.required.push(RawAccess {
            footprint: Footprint::range(0..0),
            ..range.raw()
        });
        Ok(())
    }

    /// Brings `range` to the host, so that a later host accessor need not fetch it.
    pub fn update_host<T: Element>(&mut self, range: Accessor<T, Read>) -> Result<()> {
        self.on_host_with(CommandKind::Prefetch, range, |_, _| Ok(()))
    }
}
