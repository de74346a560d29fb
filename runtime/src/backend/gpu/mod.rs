//! The driver that reaches a device through wgpu.

mod adapter;
mod adopted;
mod bind_groups;
mod blocks;
mod context;
mod download;
mod gate;
mod params;
mod pipeline;
mod recorder;
mod saved;
mod scopes;
mod sentinel;
mod shortcut;
mod stamps;
mod stream;
mod upload;
#[cfg(any(windows, target_os = "linux"))]
mod vulkan;

use std::sync::Arc;

pub(crate) use adapter::{Adapter, backends_of, enumerate};
pub(crate) use adopted::{Adopted, buffer_of};
pub(crate) use gate::Gate;

use self::blocks::{Blocks, Heap};
use self::context::Context;
use self::download::Downloader;
use self::pipeline::Compiler;
use self::shortcut::Shortcut;
use self::stream::GpuStream;
use super::driver::{Activity, Code, Driver, Opened, Pipeline};
use super::{Allocation, Native};
use crate::error::Result;
use crate::region::Footprint;

struct Gpu {
    compiler: Compiler,
    downloader: Downloader,
    heap: Arc<Heap>,
    shortcut: Option<Arc<dyn Shortcut>>,
    context: Arc<Context>,
}

/// Makes a driver of any wgpu device whose features and limits cover the context's profile.
fn start(context: Context, limit: u64) -> Result<Opened> {
    let context = Arc::new(context);
    let shortcut = shortcut::open(&context)?;
    let gpu = Arc::new(Gpu {
        compiler: Compiler::new(&context)?,
        downloader: Downloader::new(&context)?,
        heap: Heap::new(context.clone(), shortcut.clone(), limit),
        shortcut,
        context,
    });
    Ok((gpu.clone(), Box::new(GpuStream::new(gpu)?)))
}

impl Driver for Gpu {
    fn status(&self) -> Result<()> {
        self.context.check()
    }

    fn lose(&self, reason: &str) {
        self.context.lose(reason);
    }

    fn activity(&self) -> Activity {
        Activity {
            submissions: self.context.submissions(),
            ..self.heap.activity()
        }
    }

    fn compile(&self, mut code: Code) -> Result<Pipeline> {
        let params = pipeline::adapt(&mut code, self.context.profile.max_immediates);
        saved::save_if_asked(&code)?;
        match &self.shortcut {
            Some(shortcut) => self.context.call(|| shortcut.compile(code, params)),
            None => Ok(Arc::new(self.compiler.build(
                &self.context,
                code,
                params,
            )?)),
        }
    }

    fn read(
        &self,
        allocation: &Allocation,
        pieces: &[Footprint],
        sink: &mut dyn FnMut(u64, &[u8]),
    ) -> Result<()> {
        let blocks = Blocks::usable(allocation)?;
        if let (Some(shortcut), Some(block), [piece]) = (&self.shortcut, blocks.only(), pieces)
            && self.context.call(|| shortcut.read(block, piece, sink))?
        {
            return Ok(());
        }
        self.downloader.read(&self.context, blocks, pieces, sink)
    }

    fn wrap(&self, native: &Native) -> Result<Allocation> {
        let buffer = buffer_of(native)?;
        (self.context).call(|| Ok(Arc::new(self.heap.wrap(buffer)) as _))
    }

    fn lend(&self, allocation: &Allocation) -> Result<Native> {
        let buffer = Blocks::usable(allocation)?.expose();
        (self.context).call(|| Ok(Arc::new(self.context.gated(buffer.clone())) as _))
    }
}
