//! Turning the shaders of a plan into a backend's pipelines, each once.

use std::sync::{Arc, Mutex, OnceLock};

use wycl_shaders::fused::Fused;
use wycl_shaders::{Builtin, Shader, Target};

use super::cache::Cache;
use super::{Counters, count};
use crate::error::{Result, error, from_plan, panic_text};
use crate::sync::lock;
use crate::trace;

/// naga and the drivers recurse over expressions, and the caller's stack may be small.
pub(super) const COMPILER_STACK: usize = 256 << 20;

pub(super) const PIPELINES_PER_GENERATION: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum ShaderId {
    Builtin(Builtin),
    Fused(Fused),
    Custom(u128),
}

impl ShaderId {
    pub fn of(shader: &Shader) -> Self {
        match shader {
            Shader::Builtin(builtin) => Self::Builtin(*builtin),
            Shader::Fused(fused) => Self::Fused(fused.clone()),
            Shader::Custom(program) => Self::Custom(program.id()),
        }
    }
}

/// A shader, ready for a backend's compiler.
pub(super) struct Source<'a> {
    pub module: naga::Module,
    pub name: &'a str,
    pub text: &'a str,
    /// One of our own kernels, which may run without safety checks.
    pub trusted: bool,
}

type Slot<P> = Arc<OnceLock<Result<Arc<P>>>>;

/// The pipelines `P` of one device.
pub(super) struct Pipelines<P> {
    slots: Mutex<Cache<ShaderId, Slot<P>>>,
}

impl<P: Send + Sync> Pipelines<P> {
    pub fn new() -> Self {
        Self {
            slots: Mutex::new(Cache::new(PIPELINES_PER_GENERATION)),
        }
    }

    /// The pipeline for `shader`. Threads that want the same one share one call of `build`.
    pub fn get(
        &self,
        shader: &Shader,
        device: (&Target, &Counters),
        build: impl FnOnce(Source<'_>) -> Result<P> + Send,
    ) -> Result<Arc<P>> {
        let key = ShaderId::of(shader);
        let slot = {
            let mut slots = lock(&self.slots);
            slots.get(&key).unwrap_or_else(|| {
                let slot = Slot::default();
                slots.insert(key.clone(), slot.clone());
                slot
            })
        };
        let pipeline = slot.get_or_init(|| compile(shader, device, build).map(Arc::new));
        if pipeline.is_err() {
            // The cause may pass, as a lack of memory does.
            lock(&self.slots).retain(|other| *other != key);
        }
        pipeline.clone()
    }
}

/// Hands `build` the module of `shader`, on a thread with a large stack.
pub(super) fn compile<P: Send>(
    shader: &Shader,
    (target, counters): (&Target, &Counters),
    build: impl FnOnce(Source<'_>) -> Result<P> + Send,
) -> Result<P> {
    count(&counters.compilations, 1);
    on_large_stack(|| with_source(shader, target, build))
}

fn with_source<P>(
    shader: &Shader,
    target: &Target,
    build: impl FnOnce(Source<'_>) -> Result<P>,
) -> Result<P> {
    let name = shader.name();
    let _span = trace::span(trace::Kind::Compile, name);
    let text = match shader {
        Shader::Builtin(builtin) => builtin.source(target),
        Shader::Fused(fused) => fused.source(target),
        Shader::Custom(program) => {
            let (module, text) = (program.module(target).map_err(from_plan)?, program.source());
            return build(Source {
                module,
                name,
                text,
                trusted: false,
            });
        }
    };
    let text = &text.map_err(from_plan)?;
    let module = wycl_shaders::scalar::parse(text).map_err(|error| {
        error!(
            Runtime,
            "the built-in kernel {name} is wrong: {}",
            error.emit_to_string(text)
        )
    })?;
    build(Source {
        module,
        name,
        text,
        trusted: true,
    })
}

pub(super) fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    (wycl_thread::Builder::new("wycl compiler").stack_size(COMPILER_STACK))
        .run(work)
        .map_err(|cause| error!(Runtime, "cannot start a thread to compile on: {cause}"))?
        .map_err(|panic| error!(Runtime, "the compiler failed: {}", panic_text(&*panic)))?
}
