//! From a launch to dispatches. This runs at every submit, so the common case allocates nothing.

mod accumulators;
mod arguments;
mod dispatcher;
mod grid;
mod oversized;
mod reduce;
mod region;
mod runs;
mod staging;

use smallvec::{SmallVec, smallvec};
use wycl_shaders::{Aspects, Binding, Dispatch, Memory, Planner, Shader, Target};

use self::accumulators::CheckedReduction;
use self::dispatcher::Dispatcher;
use self::grid::{Space, check_workgroup_size};
use self::reduce::Reducer;
use self::region::{Region, Window};
use crate::check::Kernel;
use crate::constants::{Constants, Workgroup};
use crate::program::{Accumulator, Form, Recipe, Role, Variant, word};
use crate::{Error, Grid, Launch, Module, Reduction, Specialized};

/// Checks a launch and appends its dispatches to the plan, which is of no use after an error.
pub fn plan(planner: &mut Planner<'_>, launch: &Launch) -> Result<(), Error> {
    let local = match launch.grid {
        Grid::NdRange { local, .. } => Some(local),
        _ => None,
    };
    let mut job = Job::new(planner.target, &launch.kernel, local)?;
    let space = Space::new(job.kernel, launch.grid, job.workgroup)?;
    let mut regions = arguments::Regions::new();
    arguments::check(planner, &job, &launch.arguments, &mut regions)?;
    let reductions = job.add_reductions(planner.target, &launch.reductions)?;

    let mut dispatcher = Dispatcher {
        job: &job,
        space,
        arguments: &launch.arguments,
        reducer: None,
    };
    if !reductions.is_empty() {
        let groups = space
            .groups
            .map(u64::from)
            .into_iter()
            .fold(1, u64::saturating_mul);
        dispatcher.reducer = Some(Reducer::new(planner, &job, &reductions, groups)?);
    }
    if space.is_empty() {
        // Nothing runs, but reductions still have results.
    } else if regions
        .iter()
        .any(|region| oversized::is_oversized(planner, region))
    {
        oversized::plan(
            planner,
            &mut dispatcher,
            &mut regions,
            launch.kernel.elementwise,
        )?;
    } else {
        dispatcher.plan(planner, &mut regions, &space.whole())?;
    }
    match dispatcher.reducer {
        Some(reducer) => reducer.finish(planner, &job),
        None => Ok(()),
    }
}

/// A dispatch, not to be run, with the program that ordinary launches of `kernel` use: those with
/// contiguous accessors that one binding holds, values for uniforms, and no reductions.
pub fn prebuild(target: &Target, kernel: &Specialized) -> Result<Dispatch, Error> {
    let job = Job::new(target, kernel, None)?;
    let mut bindings = SmallVec::<[Binding; 3]>::new();
    let forms = job.kernel.parameters.iter().map(|parameter| {
        if !parameter.used {
            return Form::Unused;
        }
        if arguments::takes_inline_value(parameter) {
            return Form::Value;
        }
        bindings.push(Binding {
            memory: Memory::Operand(bindings.len() as u32),
            offset: 0,
            size: parameter.min_binding.next_multiple_of(4),
            writable: parameter.writable,
        });
        Form::Whole { pitches: 0 }
    });
    let variant = job.variant(target, forms.collect(), 0);
    job.check_bindings(target, bindings.len())?;
    let words = word::identities(job.kernel) + variant.argument_words(job.kernel);
    Ok(Dispatch {
        shader: job.shader(Role::Kernel(variant))?,
        bindings,
        params: smallvec![0; words.next_multiple_of(4) as usize],
        groups: [1; 3],
        cost: 0,
    })
}

/// A kernel with its constants, known to fit the device.
struct Job<'a> {
    module: &'a Module,
    entry: usize,
    kernel: &'a Kernel,
    constants: Constants,
    workgroup: Workgroup,
    accumulators: Vec<Accumulator>,
}

impl<'a> Job<'a> {
    #[inline]
    fn new(
        target: &Target,
        specialized: &'a Specialized,
        local: Option<[u64; 3]>,
    ) -> Result<Self, Error> {
        let module = &*specialized.module;
        let kernel = module.checked.kernel(specialized.entry)?;
        check_aspects(target, kernel, kernel.facts.aspects)?;
        if let Some(local) = local {
            check_workgroup_size(target, kernel, local)?;
        }
        let constants = Constants::new(&module.checked, kernel, &specialized.constants, local)?;
        let workgroup = module.workgroup(kernel, &constants)?;
        check_workgroup_size(target, kernel, workgroup.size.map(u64::from))?;
        if workgroup.bytes > target.max_workgroup_bytes.into() {
            return Err(Error::KernelArgument(format!(
                "kernel `{}` needs {} bytes of local memory, past the device's limit of {}",
                kernel.name, workgroup.bytes, target.max_workgroup_bytes
            )));
        }
        Ok(Self {
            module,
            entry: specialized.entry,
            kernel,
            constants,
            workgroup,
            accumulators: Vec::new(),
        })
    }

    #[inline]
    fn add_reductions(
        &mut self,
        target: &Target,
        reductions: &[Reduction],
    ) -> Result<Vec<CheckedReduction>, Error> {
        let mut all = Vec::new();
        for reduction in reductions {
            let refuse = |why: String| {
                Error::KernelArgument(format!(
                    "the reduction into `{}` does not fit kernel `{}`: {why}",
                    reduction.variable, self.kernel.name
                ))
            };
            let checked = accumulators::check(&self.module.checked, reduction).map_err(refuse)?;
            let accumulator = checked.accumulator;
            if self
                .accumulators
                .iter()
                .any(|earlier| earlier.variable == accumulator.variable)
            {
                return Err(refuse(
                    "the launch has another reduction into that variable".into(),
                ));
            }
            check_aspects(
                target,
                self.kernel,
                accumulator.aspects(&self.module.checked),
            )?;
            self.accumulators.push(accumulator);
            all.push(checked);
        }
        Ok(all)
    }

    #[inline]
    fn check_bindings(&self, target: &Target, count: usize) -> Result<(), Error> {
        if count <= target.max_bindings as usize {
            return Ok(());
        }
        Err(Error::KernelArgument(format!(
            "kernel `{}` needs {count} bindings for its buffers and reductions, past the device's limit of {}",
            self.kernel.name, target.max_bindings
        )))
    }

    fn variant(&self, target: &Target, forms: SmallVec<[Form; 8]>, slots: u32) -> Variant {
        Variant {
            forms,
            workgroup_size: self.workgroup.size,
            slots,
            drops_stray_accesses: target.drops_stray_accesses,
        }
    }

    #[inline]
    fn shader(&self, role: Role) -> Result<Shader, Error> {
        self.module.shader(&Recipe {
            entry: self.entry,
            constants: self.constants.clone(),
            accumulators: self.accumulators.clone(),
            role,
        })
    }
}

#[inline]
fn check_aspects(target: &Target, kernel: &Kernel, needed: Aspects) -> Result<(), Error> {
    if needed == Aspects::default() {
        return Ok(());
    }
    match needed.iter().find(|&aspect| !target.aspects.has(aspect)) {
        Some(aspect) => Err(Error::KernelNotSupported(format!(
            "kernel `{}` needs the aspect {aspect}, which the device lacks",
            kernel.name
        ))),
        None if kernel.facts.has_subgroup_barriers && !target.has_subgroup_barrier => {
            Err(Error::KernelNotSupported(format!(
                "kernel `{}` calls `subgroupBarrier`, which Direct3D lacks; use `workgroupBarrier`",
                kernel.name
            )))
        }
        None => Ok(()),
    }
}

/// The window of a region that has been staged if it had to be.
#[inline]
fn window_of(planner: &Planner<'_>, kernel: &Kernel, region: &Region<'_>) -> Result<Window, Error> {
    match region.window {
        Some(window) => Ok(region.shared(planner, window)),
        None => Err(too_large(planner, kernel, region, "use smaller elements")),
    }
}

#[cold]
fn too_large(planner: &Planner<'_>, kernel: &Kernel, region: &Region<'_>, advice: &str) -> Error {
    Error::KernelArgument(format!(
        "`{}` of kernel `{}` takes {} bytes, past the device's binding limit of {}; {advice}",
        region.parameter.name,
        kernel.name,
        region.packed_size(),
        planner.target.max_binding_bytes
    ))
}

/// Bytes as words, the last one padded with zeros.
fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.chunks(4).map(|chunk| {
        chunk
            .iter()
            .rfold(0, |word, &byte| word << 8 | u32::from(byte))
    })
}
