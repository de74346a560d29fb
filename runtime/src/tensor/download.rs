//! Copying the elements of a tensor to the host.

use std::sync::{Arc, Mutex};

use super::Tensor;
use crate::buffer::RawAccess;
use crate::element::{Element, Number, zeroed_vec};
use crate::engine::Command;
use crate::error::{Result, ensure, error};
use crate::graph::preview;
use crate::queue::draft::Action;
use crate::queue::{CommandKind, Queue};
use crate::scalar::Scalar;
use crate::sync::lock;

impl Tensor {
    /// Waits for its writers and copies the elements in row-major order. It is a host accessor in
    /// all other respects, so it previews what is being recorded.
    pub fn to_vec<T: Number>(&self) -> Result<Vec<T>> {
        self.check_dtype::<T>()?;
        let mut values: Vec<T> = zeroed_vec(self.len())?;
        self.read_into_zeros(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// As [`Tensor::to_vec`], on any executor. This call submits the copy, so it gives the values as
    /// of now, and runs whether the future is polled or not.
    pub fn to_vec_async<T: Number>(&self) -> impl Future<Output = Result<Vec<T>>> + Send + use<T> {
        let download = self.check_dtype::<T>().and_then(|()| self.download());
        async move { download?.await }
    }

    /// As [`Tensor::to_vec_async`], for any `T` whose size divides that of an element.
    pub(crate) fn download<T: Element>(
        &self,
    ) -> Result<impl Future<Output = Result<Vec<T>>> + Send + use<T>> {
        let own = self.operand(false).access;
        let is_planned = preview::recorded_writers(&own.resource, &own.footprint).is_some();
        let (source, preview) = match self.is_contiguous() && !is_planned {
            true => (self.on(&self.private_queue()?)?, None),
            false => self.gathered()?,
        };
        let access = source.operand(false).access;
        let (start, len) = (access.footprint.start, self.len() * self.dtype.size());
        let values = Arc::new(Mutex::new(None));
        let slot = Arc::downgrade(&values);
        let copy = move |command: &Command, _| {
            if let Some(slot) = slot.upgrade() {
                let mut values: Vec<T> = zeroed_vec(len / size_of::<T>())?;
                (command.buffers[0].memory)
                    .read_into(start, bytemuck::cast_slice_mut(&mut values))?;
                *lock(&slot) = Some(values);
            }
            Ok(())
        };
        let copied = source.queue.submit(|group| {
            group.draft.required.push(access);
            group.set(CommandKind::Copy, Action::Host(Arc::new(copy)))
        })?;
        Ok(async move {
            copied.await?;
            // Dropping it any sooner would withdraw it.
            drop(preview);
            (lock(&values).take()).ok_or_else(|| error!(Runtime, "a copy ended without a result"))
        })
    }

    /// Waits for its only element.
    pub fn item(&self) -> Result<Scalar> {
        ensure!(
            self.len() == 1,
            Invalid,
            "the shape {:?} is not one number",
            self.shape()
        );
        let mut bytes = [0; 16];
        self.read_into_zeros(&mut bytes[..self.dtype.size()])?;
        Ok(Scalar::from_bytes(self.dtype, bytes))
    }

    /// As [`Tensor::to_vec`], into `out`, which holds as many zero bytes.
    pub(crate) fn read_into_zeros(&self, out: &mut [u8]) -> Result<()> {
        let (len, room) = (self.len() * self.dtype.size(), out.len());
        ensure!(len == room, Invalid, "{len} bytes do not fill {room}");
        if self.is_contiguous() {
            return self.operand(false).access.read_into(true, out);
        }
        let (gathered, _preview) = self.gathered()?;
        gathered.operand(false).access.read_into(false, out)
    }

    /// Keeps a command out of the order and the errors of the user's queue.
    fn private_queue(&self) -> Result<Queue> {
        Queue::builder(self.device()).error_handler(drop).build()
    }

    /// A contiguous copy, which the device makes at once, also from a preview and while this thread
    /// records. The preview must live until the copy has been read.
    fn gathered(&self) -> Result<(Self, Option<preview::Preview>)> {
        let RawAccess {
            resource,
            footprint,
            ..
        } = self.operand(false).access;
        let writers = preview::recorded_writers(&resource, &footprint);
        let preview = writers
            .map(|writers| writers.start(&resource, &footprint))
            .transpose()?;
        let resource = preview
            .as_ref()
            .map_or(resource, |preview| preview.result.clone());
        let queue = self.private_queue()?;
        let gathered = Self::zeros(&queue, self.dtype, self.shape())?;
        queue.submit(|group| {
            group.copy_tensor(
                &Self {
                    resource,
                    ..self.clone()
                },
                &gathered,
            )
        })?;
        Ok((gathered, preview))
    }
}
