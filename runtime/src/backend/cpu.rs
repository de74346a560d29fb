//! The built-in CPU device: native loops for built-in operations, an interpreter for WGSL.

use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use wycl_cpu::{Bytes, Engine, Kernel, Options};
use wycl_shaders::{Dispatch, Extent, Memory, Plan, View};

use super::compile::Pipelines;
use super::{
    Access, Allocation, Allocations, Backend, BackendKind, Batch, Counters, Description,
    DeviceType, Encoder, HostBytes, Lowered, Profile, downcast,
};
use crate::error::{Error, ErrorCode, Result, ensure, error};
use crate::op::{Builtin, Op, repack_copies};
use crate::region::Footprint;

/// Commands of one batch are reported together, so a batch ends after this long.
const BATCH_TIME: Duration = Duration::from_micros(200);

pub(crate) fn describe() -> (Description, Profile) {
    let description = Description {
        backend: BackendKind::Host,
        device_type: DeviceType::Cpu,
        name: format!("wycl CPU ({})", std::env::consts::ARCH),
        vendor: "wycl".into(),
        driver: format!("built in, {}", env!("CARGO_PKG_VERSION")),
    };
    let profile = Profile {
        target: wycl_cpu::target(),
        max_allocation: 1 << 62,
        max_immediates: u32::MAX,
        check: false,
        runs_when_submitted: true,
        wants_sentinel: false,
    };
    (description, profile)
}

pub(crate) fn open(profile: Profile) -> (Arc<dyn Backend>, Box<dyn Encoder>) {
    let backend = Cpu {
        profile,
        counters: Counters::default(),
        kernels: Pipelines::new(),
    };
    let encoder = CpuEncoder {
        engine: Engine::new(),
        origin: Instant::now(),
        batch_start: None,
        stamps: Vec::new(),
    };
    (Arc::new(backend), Box::new(encoder))
}

fn convert(error: wycl_cpu::Error) -> Error {
    let code = match error {
        wycl_cpu::Error::Unsupported(_) => ErrorCode::KernelNotSupported,
        wycl_cpu::Error::OutOfRange(_) => ErrorCode::OutOfRange,
        wycl_cpu::Error::Allocation(_) => ErrorCode::MemoryAllocation,
        _ => ErrorCode::Runtime,
    };
    Error::new(code, error.to_string())
}

struct Cpu {
    profile: Profile,
    counters: Counters,
    kernels: Pipelines<Kernel>,
}

enum Work {
    Native(Builtin<View>),
    Interpreted(Plan, SmallVec<[Arc<Kernel>; 1]>),
}

fn has_native_loop(builtin: &Builtin<View>) -> bool {
    match builtin {
        Builtin::Elementwise(operation) => Engine::has_elementwise(operation),
        Builtin::Each(operations) => operations.iter().all(Engine::has_elementwise),
        Builtin::Reduce(operation) => Engine::has_reduction(operation),
        Builtin::Ported(_)
        | Builtin::Rows(_)
        | Builtin::Indexed(_)
        | Builtin::Sort(_)
        | Builtin::Network(_)
        | Builtin::Snippets(_) => false,
        _ => true,
    }
}

impl Cpu {
    /// Both test settings are about the WGSL forms of the built-in operations.
    fn wants_wgsl(&self) -> bool {
        self.profile.check || self.profile.target.withhold_scan_tiles != 0
    }

    fn kernel(&self, dispatch: &Dispatch) -> Result<Arc<Kernel>> {
        let device = (&self.profile.target, &self.counters);
        self.kernels.get(&dispatch.shader, device, |source| {
            let options = Options {
                check: self.profile.check,
                trusted: source.trusted,
            };
            Kernel::compile(&source.module, source.name, source.text, options).map_err(convert)
        })
    }
}

impl Backend for Cpu {
    fn profile(&self) -> &Profile {
        &self.profile
    }

    fn counters(&self) -> &Counters {
        &self.counters
    }

    fn is_host(&self) -> bool {
        true
    }

    fn status(&self) -> Result<()> {
        Ok(())
    }

    fn lower(&self, op: &Op, operands: &[Extent]) -> Result<Lowered> {
        let Profile {
            target,
            max_allocation,
            ..
        } = &self.profile;
        Ok(Arc::new(match op {
            Op::Builtin(builtin) if !self.wants_wgsl() && has_native_loop(builtin) => {
                Work::Native(builtin.clone())
            }
            _ => {
                let plan = op.plan(target, operands, *max_allocation)?;
                let kernels = plan.dispatches.iter().map(|dispatch| self.kernel(dispatch));
                let kernels = kernels.collect::<Result<_>>()?;
                Work::Interpreted(plan, kernels)
            }
        }))
    }

    fn suits(&self, op: &Op, operands: &[Extent]) -> bool {
        match op {
            Op::Builtin(builtin) if !self.wants_wgsl() => has_native_loop(builtin),
            _ => (op.plan(&self.profile.target, operands, self.profile.max_allocation)).is_ok(),
        }
    }

    fn compile(&self, dispatch: &Dispatch) -> Result<()> {
        self.kernel(dispatch).map(drop)
    }

    fn read(&self, _: &Allocation, _: &[Footprint], _: &mut dyn FnMut(u64, &[u8])) -> Result<()> {
        Err(no_own_memory())
    }
}

fn no_own_memory() -> Error {
    error!(
        Runtime,
        "the CPU device has no memory apart from the host's"
    )
}

struct CpuEncoder {
    engine: Engine,
    origin: Instant,
    batch_start: Option<Instant>,
    stamps: Vec<u64>,
}

fn whole(bytes: &HostBytes) -> Bytes {
    Bytes {
        start: bytes.as_ptr(),
        len: bytes.len(),
    }
}

impl CpuEncoder {
    fn run_native(&self, builtin: &Builtin<View>, operands: &[Bytes]) -> Result<()> {
        let engine = &self.engine;
        // SAFETY: the operands are live allocations, and the scheduler has given this command the
        // bytes of its views.
        let outcome = unsafe {
            match builtin {
                Builtin::Fill { dst, pattern } => engine.fill(operands, dst, *pattern),
                Builtin::Copy { dst, src } => engine.copy(operands, dst, src),
                Builtin::Repack { dst, src } => {
                    let packed = HostBytes::zeroed(src.count() * u64::from(src.width))?;
                    let copies = repack_copies(dst, src, Memory::Operand(operands.len() as u32));
                    let operands = [operands, &[whole(&packed)]].concat();
                    copies
                        .iter()
                        .try_for_each(|(dst, src)| engine.copy(&operands, dst, src))
                }
                Builtin::Scan { dst, src, spec } => engine.scan(operands, dst, src, *spec),
                Builtin::Matmul { dst, a, b, dtype } => engine.matmul(operands, dst, a, b, *dtype),
                Builtin::Elementwise(operation) => engine.elementwise(operands, operation),
                Builtin::Each(all) => {
                    (all.iter()).try_for_each(|one| engine.elementwise(operands, one))
                }
                Builtin::Reduce(operation) => engine.reduce(operands, operation),
                Builtin::Ported(_)
                | Builtin::Rows(_)
                | Builtin::Indexed(_)
                | Builtin::Sort(_)
                | Builtin::Network(_)
                | Builtin::Snippets(_) => {
                    return Err(error!(
                        Runtime,
                        "internal error: no native loop for {builtin:?}"
                    ));
                }
            }
        };
        outcome.map_err(convert)
    }

    fn interpret(&self, plan: &Plan, kernels: &[Arc<Kernel>], operands: &[Bytes]) -> Result<()> {
        let scratch = plan.scratch.iter().map(|&len| HostBytes::zeroed(len));
        let scratch = scratch.collect::<Result<Vec<_>>>()?;
        for (dispatch, kernel) in plan.dispatches.iter().zip(kernels) {
            let mut windows = SmallVec::<[Bytes; 4]>::new();
            for binding in &dispatch.bindings {
                let memory = match binding.memory {
                    Memory::Operand(index) => operands[index as usize],
                    Memory::Scratch(index) => whole(&scratch[index as usize]),
                };
                let fits = binding.offset + binding.size <= memory.len as u64;
                ensure!(
                    fits,
                    Runtime,
                    "{binding:?} leaves its buffer of {} bytes",
                    memory.len
                );
                windows.push(Bytes {
                    start: memory.start.wrapping_add(binding.offset as usize),
                    len: binding.size as usize,
                });
            }
            // SAFETY: each window lies in a live allocation, and a plan changes only the bytes
            // that the scheduler has given its command.
            unsafe {
                self.engine
                    .dispatch(kernel, &windows, &dispatch.params, dispatch.groups)
            }
            .map_err(convert)?;
        }
        Ok(())
    }
}

impl Encoder for CpuEncoder {
    fn allocate(&mut self, _: Extent) -> Result<Allocation> {
        Err(no_own_memory())
    }

    fn write(&mut self, _: &Allocation, _: &Footprint, _: Option<&HostBytes>) -> Result<()> {
        Err(no_own_memory())
    }

    fn run(&mut self, op: &Lowered, operands: Allocations, _: &[Access]) -> Result<()> {
        self.batch_start.get_or_insert_with(Instant::now);
        let operands = operands.iter().map(|operand| downcast(operand).map(whole));
        let operands = operands.collect::<Result<SmallVec<[_; 4]>>>()?;
        match downcast(op)? {
            Work::Native(builtin) => self.run_native(builtin, &operands),
            Work::Interpreted(plan, kernels) => self.interpret(plan, kernels, &operands),
        }
    }

    fn stamp(&mut self) -> Result<()> {
        self.stamps.push(self.origin.elapsed().as_nanos() as u64);
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.batch_start
            .is_some_and(|start| start.elapsed() > BATCH_TIME)
    }

    fn flush(&mut self) -> Result<Arc<dyn Batch>> {
        self.batch_start = None;
        Ok(Arc::new(Ended(std::mem::take(&mut self.stamps))))
    }
}

/// A batch that ran while it was encoded, with its stamps.
struct Ended(Vec<u64>);

impl Batch for Ended {
    fn wait(&self, _: Duration) -> Result<bool> {
        Ok(true)
    }

    fn stamps(&self) -> Result<Vec<u64>> {
        Ok(self.0.clone())
    }
}
