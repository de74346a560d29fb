//! The timestamps of one batch.

use wgpu::BufferUsages as Usages;

use super::context::{Context, Mapping};
use super::gate::Gated;
use crate::backend::MAX_STAMPS;
use crate::error::Result;

const STAMP_BYTES: u64 = wgpu::QUERY_SIZE as u64;

pub(super) struct Stamps {
    set: Gated<wgpu::QuerySet>,
    resolved: Gated<wgpu::Buffer>,
    staging: Gated<wgpu::Buffer>,
    count: u32,
}

impl Stamps {
    pub fn new(context: &Context) -> Result<Self> {
        let descriptor = wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: MAX_STAMPS as u32,
        };
        let size = MAX_STAMPS as u64 * STAMP_BYTES;
        Ok(Self {
            set: context.create(
                || "a set of timestamps".into(),
                |device| context.gated(device.create_query_set(&descriptor)),
            )?,
            resolved: context.create_buffer(size, Usages::QUERY_RESOLVE | Usages::COPY_SRC)?,
            staging: context.create_buffer(size, Usages::MAP_READ | Usages::COPY_DST)?,
            count: 0,
        })
    }

    /// Takes the next stamp at the start of a pass: Apple's GPUs can stamp nowhere else.
    pub fn next(&mut self) -> wgpu::ComputePassTimestampWrites<'_> {
        self.count += 1;
        wgpu::ComputePassTimestampWrites {
            query_set: &self.set,
            beginning_of_pass_write_index: Some(self.count - 1),
            end_of_pass_write_index: None,
        }
    }

    fn len(&self) -> u64 {
        u64::from(self.count) * STAMP_BYTES
    }

    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.set, 0..self.count, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.staging, 0, self.len());
    }

    pub fn map(&self, context: &Context, submission: u64) -> Result<Mapping> {
        context.map(&self.staging, wgpu::MapMode::Read, self.len(), submission)
    }

    /// In nanoseconds from the first.
    pub fn read(&self, context: &Context, mapping: &Mapping) -> Result<Vec<u64>> {
        context.wait_mapped(mapping)?;
        context.read_mapped(&self.staging, self.len(), |bytes| {
            let period = f64::from(context.queue().get_timestamp_period());
            let ticks: Vec<u64> = bytes
                .chunks_exact(8)
                .map(bytemuck::pod_read_unaligned)
                .collect();
            ticks
                .iter()
                .map(|tick| (tick.saturating_sub(ticks[0]) as f64 * period) as u64)
                .collect()
        })
    }
}
