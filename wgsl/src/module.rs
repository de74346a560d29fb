//! Modules: checked source, and what has been worked out from it.

use std::fmt;
use std::sync::Arc;

use wycl_shaders::{Aspects, Shader};

use crate::Error;
use crate::cache::Cache;
use crate::check::{Checked, Kernel};
use crate::constants::{Constants, Workgroup};
use crate::program::{Adapted, Recipe};
use crate::stack::on_large_stack;

/// Checked WGSL source.
pub struct Module {
    pub(crate) checked: Arc<Checked>,
    workgroups: Cache<(usize, Constants), Workgroup>,
    programs: Cache<Recipe, Arc<Adapted>>,
}

impl Module {
    /// Parses and validates `source`, and checks it against the [`limits`](crate::limits).
    pub fn parse(source: &str) -> Result<Arc<Module>, Error> {
        let checked = Checked::new(source).map_err(|error| Error::Build(error.to_string()))?;
        Ok(Arc::new(Self {
            checked: Arc::new(checked),
            workgroups: Cache::default(),
            programs: Cache::default(),
        }))
    }

    /// The text that was parsed, without a byte order mark.
    pub fn source(&self) -> &str {
        &self.checked.source
    }

    /// The names of the compute entry points.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.checked
            .kernels
            .iter()
            .map(|kernel| kernel.name.as_str())
    }

    /// The aspects that one entry point needs.
    pub fn required_aspects(&self, entry: usize) -> Aspects {
        let kernel = self.checked.kernels.get(entry);
        kernel
            .map(|kernel| kernel.facts.aspects)
            .unwrap_or_default()
    }

    /// What one entry point does with its argument at `position`.
    pub fn expectation(&self, entry: usize, position: usize) -> Option<crate::Expectation> {
        let kernel = self.checked.kernels.get(entry)?;
        Some(kernel.parameters.get(position)?.expectation())
    }

    /// Whether one entry point, or a function that it calls, has a loop.
    pub fn has_loops(&self, entry: usize) -> bool {
        let kernel = self.checked.kernels.get(entry);
        kernel.is_some_and(|kernel| kernel.facts.has_loops)
    }

    /// The workgroup of a kernel with these constants, which are refused if they do not suit it.
    #[inline]
    pub(crate) fn workgroup(
        &self,
        kernel: &Kernel,
        constants: &Constants,
    ) -> Result<Workgroup, Error> {
        if let Some(workgroup) = kernel.workgroup {
            return Ok(workgroup);
        }
        self.workgroups
            .get_or_make(&(kernel.entry_point, constants.clone()), || {
                on_large_stack(|| constants.measure(&self.checked, kernel))
            })
    }

    pub(crate) fn shader(&self, recipe: &Recipe) -> Result<Shader, Error> {
        let make = || Adapted::new(self.checked.clone(), recipe.clone()).map(Arc::new);
        Ok(Shader::Custom(self.programs.get_or_make(recipe, make)?))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: Vec<_> = self.kernel_names().collect();
        f.debug_struct("Module")
            .field("kernels", &kernels)
            .finish_non_exhaustive()
    }
}
