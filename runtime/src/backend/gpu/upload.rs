//! Reused staging buffers for data on its way to the device.

use std::collections::VecDeque;

use super::context::{Context, Mapping, unmappable};
use super::gate::Gated;
use crate::error::Result;

pub(super) const CHUNK: u64 = 4 << 20;
const MAX_CHUNKS: usize = 8;

/// A ring of staging buffers: the host fills one while the device copies from the others.
#[derive(Default)]
pub(super) struct Uploader {
    /// The mapped buffer of the open submission, and how much of it is used.
    open: Option<(Gated<wgpu::Buffer>, u64)>,
    returning: VecDeque<(Gated<wgpu::Buffer>, Mapping)>,
}

impl Uploader {
    /// How many bytes [`Self::stage`] takes before the submission must end.
    pub fn room(&self) -> u64 {
        self.open.as_ref().map_or(CHUNK, |(_, used)| CHUNK - used)
    }

    /// Lets `fill` write `len` bytes, a multiple of 4, and says where they are.
    pub fn stage(
        &mut self,
        context: &Context,
        len: u64,
        fill: impl FnOnce(wgpu::WriteOnly<'_, [u8]>),
    ) -> Result<(&wgpu::Buffer, u64)> {
        let open = match self.open.take() {
            Some(open) => open,
            None => (self.acquire(context)?, 0),
        };
        let (buffer, used) = self.open.insert(open);
        let offset = *used;
        *used = (offset + len).next_multiple_of(wgpu::MAP_ALIGNMENT);
        context.call(|| {
            fill(
                buffer
                    .get_mapped_range_mut(offset..offset + len)
                    .map_err(unmappable)?
                    .slice(..),
            );
            Ok(())
        })?;
        Ok((buffer, offset))
    }

    fn acquire(&mut self, context: &Context) -> Result<Gated<wgpu::Buffer>> {
        let is_exhausted = self.returning.len() == MAX_CHUNKS;
        match self
            .returning
            .pop_front_if(|(_, mapping)| is_exhausted || mapping.is_ready())
        {
            Some((buffer, mapping)) => context.wait_mapped(&mapping).map(|()| buffer),
            None => context.create_buffer(
                CHUNK,
                wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC,
            ),
        }
    }

    /// Runs `submit` with the open buffer unmapped, and asks for that buffer back.
    pub fn around_submit(
        &mut self,
        context: &Context,
        submit: impl FnOnce() -> Result<u64>,
    ) -> Result<u64> {
        let Some((buffer, _)) = self.open.take() else {
            return submit();
        };
        buffer.unmap();
        let submission = submit()?;
        let mapping = context.map(&buffer, wgpu::MapMode::Write, CHUNK, submission)?;
        self.returning.push_back((buffer, mapping));
        Ok(submission)
    }
}
