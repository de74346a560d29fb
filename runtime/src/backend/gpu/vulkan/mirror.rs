//! The last small result of a submission, sent to the host along with it.
//!
//! A program that has read a small result will likely read the next, and this spares it a second
//! round trip.

use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, AtomicU8, Ordering::Relaxed};

use wgpu::BufferUses;
use wgpu::hal::{Device as _, vulkan};

use super::objects::{Hal, Shared};
use crate::backend::gpu::context::Context;
use crate::backend::gpu::shortcut::SMALL_TRANSFER;
use crate::error::Result;
use crate::region::Footprint;
use crate::sync::lock;

/// For how many submissions after a small read results are sent along.
const CREDIT: u8 = 8;

pub(super) struct Mirror {
    pub buffer: Shared<vulkan::Buffer>,
    mapped: AtomicPtr<u8>,
    credit: AtomicU8,
    /// Locked while the bytes are read, and emptied before they change.
    image: Mutex<Option<Image>>,
}

/// What the mirror shows once `submission` has ended: all of a block.
#[derive(Clone, Copy)]
pub(super) struct Image {
    pub block: u64,
    pub submission: u64,
}

impl Mirror {
    /// `None` if the host would not see the device's writes by itself.
    pub fn new(hal: &Hal) -> Result<Option<Self>> {
        let buffer = hal.buffer(SMALL_TRANSFER, BufferUses::MAP_READ | BufferUses::COPY_DST)?;
        // SAFETY: the buffer is of this device, can be mapped, and has this size.
        let mapping = unsafe { hal.device.map_buffer(&buffer, 0..SMALL_TRANSFER) };
        let mapping = mapping.ok().filter(|mapping| mapping.is_coherent);
        Ok(mapping.map(|mapping| Self {
            buffer,
            mapped: AtomicPtr::new(mapping.ptr.as_ptr()),
            credit: AtomicU8::new(0),
            image: Mutex::default(),
        }))
    }

    /// Whether a result is worth sending along now.
    pub fn take_credit(&self) -> bool {
        let spend = |credit: u8| credit.checked_sub(1);
        self.credit.try_update(Relaxed, Relaxed, spend).is_ok()
    }

    pub fn show(&self, image: Option<Image>) {
        *lock(&self.image) = image;
    }

    pub fn read(
        &self,
        context: &Context,
        block: u64,
        piece: &Footprint,
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<bool> {
        if piece.end() > SMALL_TRANSFER {
            return Ok(false);
        }
        self.credit.store(CREDIT, Relaxed);
        let image = lock(&self.image);
        match *image {
            Some(image) if image.block == block && context.has_ended(image.submission)? => {}
            _ => return Ok(false),
        }
        // SAFETY: the memory stays mapped, the copy into it has ended, and the lock holds off the next.
        let bytes =
            unsafe { std::slice::from_raw_parts(self.mapped.load(Relaxed), piece.end() as usize) };
        (piece.runs())
            .for_each(|run| sink(run.start, &bytes[run.start as usize..run.end as usize]));
        Ok(true)
    }
}
