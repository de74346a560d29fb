//! Modules with a build log, and kernels that keep their arguments.

use std::collections::BTreeMap;

use crate::error::{ErrorCode, Result, ensure, error};
use crate::kernel::Passed;
use crate::{Arg, CommandGroup, Constant, Device, Dims, NdRange};

/// A [`crate::Module`] that has been built for a device.
#[derive(Clone, Debug)]
pub struct Module {
    module: crate::Module,
    log: String,
}

impl Module {
    /// Builds the WGSL `source` for `device`, with values for its `override`s.
    ///
    /// # Errors
    /// `Build`, whose message is the build log, with the line and column.
    pub fn new(device: &Device, source: &str, constants: &[(&str, Constant)]) -> Result<Self> {
        let mut module = crate::Module::new(source)?;
        for &(name, value) in constants {
            module = module.with_constant(name, value)?;
        }
        let mut log = String::new();
        for name in module.kernel_names() {
            log += &match module.kernel(name)?.build(device) {
                Ok(()) => format!("{name}: built\n"),
                Err(error) if error.code() == ErrorCode::Build => return Err(error),
                // The other kernels are still of use, and a group size may supply what is missing.
                Err(error) => format!("{name}: not built: {error}\n"),
            };
        }
        Ok(Self { module, log })
    }

    /// A line for each kernel: that it was built, or why that is left to its launch.
    pub fn build_log(&self) -> &str {
        &self.log
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> Vec<&str> {
        self.module.kernel_names()
    }

    /// The kernel called `name`, with no arguments and no group size. An unknown name is `Invalid`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.module.kernel(name).map(Kernel::from)
    }
}

/// A [`crate::Kernel`] with the arguments and the group size of its next launch. A clone has its own.
#[derive(Clone, Debug)]
pub struct Kernel {
    kernel: crate::Kernel,
    arguments: BTreeMap<usize, Arg>,
    group_size: Option<Dims>,
}

impl From<crate::Kernel> for Kernel {
    fn from(kernel: crate::Kernel) -> Self {
        Self {
            kernel,
            arguments: BTreeMap::new(),
            group_size: None,
        }
    }
}

impl Kernel {
    /// Sets the argument at `index`. It is checked when a launch is appended.
    pub fn set_argument(&mut self, index: usize, value: impl Into<Arg>) {
        let value = Arg::fixed(value.into().with_current(Passed::clone));
        self.arguments.insert(index, value);
    }

    /// Sets the local size of an [`NdRange`]. The last dimension is WGSL's `x`.
    pub fn set_group_size(&mut self, size: impl Into<Dims>) {
        self.group_size = Some(size.into());
    }

    pub(super) fn launch(&self, group: &mut CommandGroup, counts: Dims) -> Result<()> {
        let name = self.kernel.name();
        let size = (self.group_size)
            .ok_or_else(|| error!(NdRange, "{name} has no group size; call set_group_size"))?;
        let global = counts.iter().zip(size.iter());
        let global: Option<Vec<_>> = global
            .map(|(count, size)| count.checked_mul(*size))
            .collect();
        let global = global
            .filter(|_| counts.len() == size.len())
            .ok_or_else(|| error!(NdRange, "{counts:?} groups of {size:?} do not make a range"))?;
        for (expected, &index) in self.arguments.keys().enumerate() {
            ensure!(
                index == expected,
                KernelArgument,
                "argument {index} of {name} is set, but argument {expected} is not"
            );
        }
        let arguments: Vec<_> = self.arguments.values().cloned().collect();
        let range = NdRange::new(Dims::new(&global)?, size);
        group.parallel_for(range, &self.kernel, arguments)
    }
}
