//! Users' WGSL kernels.

mod argument;
mod reduction;

use std::fmt;
use std::sync::Arc;

use wycl_shaders::Aspect;
use wycl_wgsl::Specialized;

pub use argument::{Arg, Arguments, Parameter};
pub(crate) use argument::{ArgList, Passed};
pub use reduction::Reduction;

use crate::device::Device;
use crate::error::{Result, ensure, error, from_wgsl};
use crate::handle::shared_handle;

/// The value of a WGSL `override`, made from a `bool` or a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constant(wycl_wgsl::Constant);

macro_rules! constants {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for Constant {
            fn from(value: $source) -> Self {
                Self(wycl_wgsl::Constant::$variant(value.into()))
            }
        }
    )*)*};
}

constants! {
    Bool: bool;
    Int: i16, i32, i64;
    Uint: u16, u32, u64;
    Float: half::f16, f32, f64;
}

impl From<usize> for Constant {
    fn from(value: usize) -> Self {
        (value as u64).into()
    }
}

/// Checked WGSL source with any number of kernels, and values for its `override`s.
#[derive(Clone)]
pub struct Module(Arc<Specialized>);

/// One compute entry point of a [`Module`]. It runs on any device that has the aspects it uses.
///
/// A launch passes its arguments in the order of `@group` and `@binding`, with a `var<immediate>`
/// last. If the module has one entry point, every variable that it declares takes one; if it has
/// several, only those that this one uses. The kernel needs no bounds checks of its own.
///
/// ```
/// # let queue = wycl::Queue::new(&wycl::Device::select_default()?)?;
/// let scale = wycl::Kernel::new(
///     "@group(0) @binding(0) var<storage, read_write> x: array<f32>;
///      @group(0) @binding(1) var<uniform> factor: f32;
///      @compute @workgroup_size(64)
///      fn scale(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= factor; }",
/// )?;
/// let x = wycl::Buffer::from_slice(&[1.0f32, 2.0, 3.0])?;
/// queue.parallel_for(2, &scale, (x.read_write(), 10.0f32))?;
/// assert_eq!(x.to_vec()?, [10.0, 20.0, 3.0]);
/// # Ok::<(), wycl::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Specialized>);

fn with_constant(base: &Specialized, name: &str, value: Constant) -> Result<Arc<Specialized>> {
    let mut specialized = base.clone();
    specialized.constants.retain(|(known, _)| known != name);
    specialized.constants.push((name.into(), value.0));
    specialized.constants.sort_by(|a, b| a.0.cmp(&b.0));
    wycl_wgsl::check_constants(&specialized).map_err(from_wgsl)?;
    Ok(Arc::new(specialized))
}

impl Module {
    /// Parses and validates `source`. An error is `Build`, with the line and column.
    pub fn new(source: &str) -> Result<Self> {
        Ok(Self(Arc::new(Specialized {
            module: wycl_wgsl::Module::parse(source).map_err(from_wgsl)?,
            entry: 0,
            constants: Vec::new(),
            elementwise: false,
        })))
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> Vec<&str> {
        self.0.module.kernel_names().collect()
    }

    /// The kernel called `name`, with the module's constants.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let entry = self.0.module.kernel_names().position(|known| known == name);
        let entry = entry.ok_or_else(|| {
            error!(
                Invalid,
                "there is no kernel {name:?} among {:?}",
                self.kernel_names()
            )
        })?;
        Ok(Kernel(Arc::new(Specialized {
            entry,
            ..(*self.0).clone()
        })))
    }

    /// The same module with the `override` called `name` set to `value`.
    pub fn with_constant(&self, name: &str, value: impl Into<Constant>) -> Result<Self> {
        with_constant(&self.0, name, value.into()).map(Self)
    }

    /// Compiles all its kernels for `device` now rather than at their first launch.
    pub fn build(&self, device: &Device) -> Result<()> {
        self.0
            .module
            .kernel_names()
            .try_for_each(|name| self.kernel(name)?.build(device))
    }
}

impl Kernel {
    /// The kernel of `source`, which must have exactly one compute entry point.
    pub fn new(source: &str) -> Result<Self> {
        let module = Module::new(source)?;
        let names = module.kernel_names();
        ensure!(
            !names.is_empty(),
            Build,
            "the source has no @compute entry point"
        );
        ensure!(
            names.len() == 1,
            Invalid,
            "the source has the kernels {names:?}; choose one with Module::kernel"
        );
        Ok(Self(module.0))
    }

    /// The name of the entry point.
    pub fn name(&self) -> &str {
        self.0
            .module
            .kernel_names()
            .nth(self.0.entry)
            .unwrap_or_default()
    }

    /// The aspects that a device needs to run it.
    pub fn required_aspects(&self) -> Vec<Aspect> {
        self.0
            .module
            .required_aspects(self.0.entry)
            .iter()
            .collect()
    }

    /// The same kernel with the `override` called `name` set to `value`.
    pub fn with_constant(&self, name: &str, value: impl Into<Constant>) -> Result<Self> {
        with_constant(&self.0, name, value.into()).map(Self)
    }

    /// The same kernel, with the promise that invocation `i` touches only element `i` of each
    /// array that is as long as the range. It can then run on arrays of any size.
    #[must_use]
    pub fn elementwise(&self) -> Self {
        Self(Arc::new(Specialized {
            elementwise: true,
            ..(*self.0).clone()
        }))
    }

    /// Compiles it for `device` now rather than at its first launch.
    pub fn build(&self, device: &Device) -> Result<()> {
        let dispatch = wycl_wgsl::prebuild(device.target(), &self.0).map_err(from_wgsl)?;
        device.stream()?.backend.compile(&dispatch)
    }

    /// Whether both are the same entry point of the same text, whatever their constants.
    pub(crate) fn has_same_code(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        a.entry == b.entry
            && (Arc::ptr_eq(&a.module, &b.module) || a.module.source() == b.module.source())
    }
}

shared_handle!(Module);
shared_handle!(Kernel);

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({:?})", self.kernel_names())
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.name())
    }
}
