//! The timestamps of one batch.

use std::sync::Arc;

use wgpu::BufferUsages as Usages;

use super::context::{Context, Mapping};
use super::gate::Gated;
use crate::backend::MAX_STAMPS;
use crate::error::Result;

const STAMP_BYTES: u64 = wgpu::QUERY_SIZE as u64;

/// All batches of a stream share one, as each resolves its stamps before the next takes any.
/// Metal allows a process 32, and wgpu takes the refusal of another for a loss of the device.
pub(super) type QuerySet = Arc<Gated<wgpu::QuerySet>>;

pub(super) fn create_query_set(context: &Context) -> Result<QuerySet> {
    let descriptor = wgpu::QuerySetDescriptor {
        label: None,
        ty: wgpu::QueryType::Timestamp,
        count: MAX_STAMPS as u32,
    };
    context.create(
        || "a set of timestamps".into(),
        |device| Arc::new(context.gated(device.create_query_set(&descriptor))),
    )
}

pub(super) struct Stamps {
    set: QuerySet,
    resolved: Gated<wgpu::Buffer>,
    staging: Gated<wgpu::Buffer>,
    count: u32,
}

impl Stamps {
    pub fn new(context: &Context, set: QuerySet) -> Result<Self> {
        let size = MAX_STAMPS as u64 * STAMP_BYTES;
        Ok(Self {
            set,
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
            let ticks = bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned);
            elapsed(ticks)
                .map(|ticks| (ticks as f64 * period) as u64)
                .collect()
        })
    }
}

/// The ticks since the first stamp. One that Metal has failed to take is zero or all ones, and
/// gets the time of that before it.
fn elapsed(ticks: impl Iterator<Item = u64>) -> impl Iterator<Item = u64> {
    let (mut first, mut latest) = (None, 0);
    ticks.map(move |tick| {
        if tick != 0 && tick != u64::MAX {
            latest = tick.saturating_sub(*first.get_or_insert(tick)).max(latest);
        }
        latest
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_stamp_that_was_not_taken_adds_no_time() {
        let ticks = [0, 1000, 1005, u64::MAX, 0, 1020, 1019];
        let elapsed: Vec<_> = super::elapsed(ticks.into_iter()).collect();
        assert_eq!(elapsed, [0, 0, 5, 5, 5, 20, 20]);
    }
}
