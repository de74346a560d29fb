//! Shaders with their pipelines, which are built again for each new driver.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;
use wycl_shaders::{Dispatch, Extent, Memory, Plan, Shader};

use super::registry::Registry;
use crate::backend::cache::Cache;
use crate::backend::compile::{PIPELINES_PER_GENERATION, ShaderId, compile};
use crate::backend::driver::{Code, Driver, Pipeline, Signature};
use crate::backend::{Counters, Profile};
use crate::error::Result;
use crate::sync::lock;

/// A plan with a kernel for each dispatch. It serves every driver of its device.
pub(super) struct Prepared {
    pub plan: Plan,
    pub kernels: SmallVec<[Arc<Kernel>; 2]>,
}

impl Prepared {
    /// Adds `part`, whose operands have the positions `operands` here.
    pub fn append(&mut self, part: &Self, operands: &[u32]) {
        let first_scratch = self.plan.scratch.len() as u32;
        for mut dispatch in part.plan.dispatches.iter().cloned() {
            for binding in &mut dispatch.bindings {
                binding.memory = match binding.memory {
                    Memory::Operand(index) => Memory::Operand(operands[index as usize]),
                    Memory::Scratch(index) => Memory::Scratch(first_scratch + index),
                };
            }
            self.plan.dispatches.push(dispatch);
        }
        self.plan.scratch.extend_from_slice(&part.plan.scratch);
        self.kernels.extend(part.kernels.iter().cloned());
    }

    pub fn name(&self) -> &str {
        (self.kernels.last()).map_or("an empty command", |kernel| kernel.shader.name())
    }
}

pub(super) struct Kernel {
    shader: Shader,
    signature: Signature,
    /// With the generation of its driver.
    built: Mutex<Option<(u64, Pipeline)>>,
    has_been_built: AtomicBool,
}

impl Kernel {
    pub fn is_new(&self) -> bool {
        !self.has_been_built.load(Ordering::Relaxed)
    }

    /// Threads that want the same pipeline share one compilation.
    pub fn pipeline(
        &self,
        generation: u64,
        driver: &dyn Driver,
        profile: &Profile,
        counters: &Counters,
    ) -> Result<Pipeline> {
        let mut built = lock(&self.built);
        if let Some((_, pipeline)) = built.as_ref().filter(|built| built.0 == generation) {
            return Ok(pipeline.clone());
        }
        let pipeline = compile(&self.shader, (&profile.target, counters), |source| {
            driver.compile(Code {
                module: source.module,
                name: source.name.into(),
                trusted: source.trusted,
                signature: self.signature,
            })
        })?;
        *built = Some((generation, pipeline.clone()));
        self.has_been_built.store(true, Ordering::Relaxed);
        Ok(pipeline)
    }
}

pub(super) struct Kernels(Mutex<Known>);

struct Known {
    recent: Cache<(ShaderId, u32), Arc<Kernel>>,
    all: Registry<Kernel>,
}

impl Kernels {
    pub fn new() -> Self {
        Self(Mutex::new(Known {
            recent: Cache::new(PIPELINES_PER_GENERATION),
            all: Registry::new(),
        }))
    }

    pub fn get(&self, dispatch: &Dispatch, operands: &[Extent], whole: u64) -> Arc<Kernel> {
        let signature = Signature::of(&dispatch.bindings, |memory| match memory {
            Memory::Operand(index) => operands
                .get(index as usize)
                .map_or(whole, |extent| extent.segment),
            Memory::Scratch(_) => whole,
        });
        let key = (ShaderId::of(&dispatch.shader), signature.writable);
        let mut known = lock(&self.0);
        known.recent.get(&key).unwrap_or_else(|| {
            let kernel = Arc::new(Kernel {
                shader: dispatch.shader.clone(),
                signature,
                built: Mutex::default(),
                has_been_built: AtomicBool::new(false),
            });
            known.all.add(&kernel);
            known.recent.insert(key, kernel.clone());
            kernel
        })
    }

    /// A pipeline keeps its device open, and a system may allow only one, or a few.
    pub fn release_pipelines(&self) {
        let all: Vec<_> = lock(&self.0).all.alive().collect();
        for kernel in all {
            if let Ok(mut built) = kernel.built.try_lock() {
                *built = None;
            }
        }
    }
}
