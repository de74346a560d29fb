//! Devices reached through wgpu.

mod adapter;
mod bind_groups;
mod blocks;
mod context;
mod download;
mod encoder;
mod gate;
mod params;
mod pipeline;
mod recorder;
mod stamps;
mod upload;

use std::sync::Arc;

use smallvec::SmallVec;
use wycl_shaders::{Dispatch, Extent, Plan};

pub(crate) use adapter::{Adapter, enumerate};
pub(crate) use gate::Gate;

use self::context::Context;
use self::download::Downloader;
use self::encoder::GpuEncoder;
use self::pipeline::{Compiler, Pipeline};
use super::{Allocation, Backend, Counters, Encoder, Lowered, Profile, downcast};
use crate::error::Result;
use crate::op::Op;
use crate::region::Footprint;

const QUICK_DISPATCHES: usize = 16;

struct Gpu {
    compiler: Compiler,
    downloader: Downloader,
    context: Arc<Context>,
}

/// A plan with a pipeline for each dispatch.
struct Compiled {
    plan: Plan,
    pipelines: SmallVec<[Arc<Pipeline>; 2]>,
}

/// Makes a backend of any wgpu device whose features and limits cover the context's profile.
fn start(context: Context) -> Result<(Arc<dyn Backend>, Box<dyn Encoder>)> {
    let context = Arc::new(context);
    let gpu = Arc::new(Gpu {
        compiler: Compiler::new(&context)?,
        downloader: Downloader::default(),
        context,
    });
    Ok((gpu.clone(), Box::new(GpuEncoder::new(gpu))))
}

impl Gpu {
    fn compile_op(&self, op: &Op, operands: &[Extent]) -> Result<Compiled> {
        let profile = &self.context.profile;
        let plan = op.plan(&profile.target, operands, profile.max_allocation)?;
        let pipelines = (plan.dispatches.iter())
            .map(|dispatch| self.compiler.pipeline(&self.context, dispatch, operands))
            .collect::<Result<_>>()?;
        Ok(Compiled { plan, pipelines })
    }
}

impl Backend for Gpu {
    fn profile(&self) -> &Profile {
        &self.context.profile
    }

    fn counters(&self) -> &Counters {
        &self.context.counters
    }

    fn is_host(&self) -> bool {
        false
    }

    fn status(&self) -> Result<()> {
        self.context.check()
    }

    fn lower(&self, op: &Op, operands: &[Extent]) -> Result<Lowered> {
        Ok(Arc::new(self.compile_op(op, operands)?))
    }

    fn starts_quickly(&self, op: &Lowered) -> bool {
        // A GL driver may run the work inside the call that submits it.
        self.context.api != wgpu::Backend::Gl
            && downcast(op).is_ok_and(|op: &Compiled| op.pipelines.len() <= QUICK_DISPATCHES)
    }

    fn compile(&self, dispatch: &Dispatch) -> Result<()> {
        self.compiler
            .pipeline(&self.context, dispatch, &[])
            .map(drop)
    }

    fn read(
        &self,
        allocation: &Allocation,
        pieces: &[Footprint],
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        self.downloader
            .read(&self.context, downcast(allocation)?, pieces, sink)
    }
}
