//! Turning the shaders of a plan into a backend's pipelines, each once.

use std::sync::{Arc, Mutex, OnceLock};

use wycl_shaders::{Builtin, Shader, Target};

use super::cache::Cache;
use super::{Counters, count};
use crate::error::{Result, error, from_plan, panic_text};
use crate::sync::lock;
use crate::trace;

/// naga and the drivers recurse over expressions, and the caller's stack may be small.
const COMPILER_STACK: usize = 256 << 20;

const PIPELINES_PER_GENERATION: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ShaderId {
    Builtin(Builtin),
    Custom(u128),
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

/// The pipelines `P` of one device, by shader and by a backend's own `variant` of it.
pub(super) struct Pipelines<P> {
    slots: Mutex<Cache<(ShaderId, u64), Slot<P>>>,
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
        variant: u64,
        (target, counters): (&Target, &Counters),
        build: impl FnOnce(Source<'_>) -> Result<P> + Send,
    ) -> Result<Arc<P>> {
        let id = match shader {
            Shader::Builtin(builtin) => ShaderId::Builtin(*builtin),
            Shader::Custom(program) => ShaderId::Custom(program.id()),
        };
        let key = (id, variant);
        let slot = {
            let mut slots = lock(&self.slots);
            slots.get(&key).unwrap_or_else(|| {
                let slot = Slot::default();
                slots.insert(key, slot.clone());
                slot
            })
        };
        let pipeline = slot.get_or_init(|| {
            count(&counters.compilations, 1);
            on_large_stack(|| with_source(shader, target, build).map(Arc::new))
        });
        if pipeline.is_err() {
            // The cause may pass, as a lack of memory does.
            lock(&self.slots).retain(|other| *other != key);
        }
        pipeline.clone()
    }
}

fn with_source<P>(
    shader: &Shader,
    target: &Target,
    build: impl FnOnce(Source<'_>) -> Result<P>,
) -> Result<P> {
    let name = match shader {
        Shader::Builtin(builtin) => builtin.name(),
        Shader::Custom(program) => program.name(),
    };
    let _span = trace::span(trace::Kind::Compile, name);
    match shader {
        Shader::Builtin(builtin) => {
            let text = &builtin.source(target).map_err(from_plan)?;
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
        Shader::Custom(program) => {
            let module = program.module(target).map_err(from_plan)?;
            build(Source {
                module,
                name,
                text: program.source(),
                trusted: false,
            })
        }
    }
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("wycl compiler".into());
        let thread = (builder.stack_size(COMPILER_STACK).spawn_scoped(scope, work))
            .map_err(|cause| error!(Runtime, "cannot start a thread to compile on: {cause}"))?;
        (thread.join())
            .map_err(|panic| error!(Runtime, "the compiler failed: {}", panic_text(&*panic)))?
    })
}
