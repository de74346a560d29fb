//! Values for overrides, and modules with those values in place.

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::common::wgsl::TypeContext;
use naga::compact::{KeepUnused, compact};
use naga::proc::IndexableLength;
use naga::valid::ValidationError;
use naga::{AddressSpace, ArraySize, Expression, Handle, Literal, Override, Scalar, TypeInner};
use smallvec::SmallVec;

use crate::check::{Checked, Kernel, with_causes};
use crate::{Constant, Error, Specialized};

/// The overrides that differ from their defaults, in order, each with the bits of an `f64`.
///
/// That type holds every value of every type that an override can have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Constants(SmallVec<[(Handle<Override>, u64); 2]>);

/// What depends on the constants and matters to a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Workgroup {
    pub size: [u32; 3],
    /// The bytes of workgroup memory, as wgpu counts them.
    pub bytes: u64,
}

impl Constants {
    /// Checks the constants of a kernel. `local` sets those that `@workgroup_size` names and that are not given.
    #[inline]
    pub fn new(
        checked: &Checked,
        kernel: &Kernel,
        given: &[(String, Constant)],
        local: Option<[u64; 3]>,
    ) -> Result<Self, Error> {
        let module = &checked.module;
        let mut constants = Self::default();
        if given.is_empty() && module.overrides.is_empty() {
            return Ok(constants);
        }
        let sizes = module.entry_points[kernel.entry_point].workgroup_size_overrides;
        if let (Some(sizes), Some(local)) = (sizes, local) {
            for (size, extent) in sizes.into_iter().zip(local) {
                if let Some(Expression::Override(handle)) =
                    size.map(|size| &module.global_expressions[size])
                {
                    constants.set(module, *handle, Constant::Uint(extent))?;
                }
            }
        }
        for (name, value) in given {
            constants.set(module, find(module, name)?, *value)?;
        }
        constants.0.retain(|&mut (handle, bits)| {
            default_of(module, handle).map(f64::to_bits) != Some(bits)
        });
        Ok(constants)
    }

    fn set(
        &mut self,
        module: &naga::Module,
        handle: Handle<Override>,
        value: Constant,
    ) -> Result<(), Error> {
        let Override { name, ty, .. } = &module.overrides[handle];
        let scalar = module.types[*ty].inner.scalar();
        let Some(fitted) = scalar.and_then(|scalar| fit(value, scalar)) else {
            let shown = match value {
                Constant::Bool(value) => value.to_string(),
                Constant::Int(value) => value.to_string(),
                Constant::Uint(value) => value.to_string(),
                Constant::Float(value) => format!("{value:?}"),
            };
            return Err(Error::Invalid(format!(
                "the value {shown} does not fit the override `{}`, whose type is {}",
                name.as_deref().unwrap_or_default(),
                module.to_ctx().type_to_string(*ty)
            )));
        };
        match self.0.binary_search_by_key(&handle, |&(handle, _)| handle) {
            Ok(at) => self.0[at].1 = fitted.to_bits(),
            Err(at) => self.0.insert(at, (handle, fitted.to_bits())),
        }
        Ok(())
    }

    /// Evaluates every override of a module with one entry point, and drops all that it does not use.
    pub fn apply(&self, mut module: naga::Module) -> Result<naga::Module, Error> {
        if !module.overrides.is_empty() {
            // Without ids, naga takes the values by name and names the overrides in its errors.
            module
                .overrides
                .iter_mut()
                .for_each(|(_, constant)| constant.id = None);
            let values = (self.0.iter())
                .filter_map(|&(handle, bits)| {
                    Some((module.overrides[handle].name.clone()?, f64::from_bits(bits)))
                })
                .collect();
            // naga returns this unchanged only for a module without overrides.
            let unused_info = naga::valid::ModuleInfo::default();
            let (resolved, _) =
                process_overrides(&module, &unused_info, None, &values).map_err(explain)?;
            module = resolved.into_owned();
            fix_array_sizes(&mut module);
        }
        // Named constants survive compaction, and one in `f64` would make the kernel need that aspect.
        module
            .constants
            .iter_mut()
            .for_each(|(_, constant)| constant.name = None);
        compact(&mut module, KeepUnused::No);
        Ok(module)
    }

    /// Applies the constants to a kernel to see what its workgroups become. Call it on a large stack.
    pub fn measure(&self, checked: &Checked, kernel: &Kernel) -> Result<Workgroup, Error> {
        let mut module = checked.module.clone();
        module.entry_points = vec![module.entry_points.swap_remove(kernel.entry_point)];
        let module = self.apply(module)?;
        if let Err(error) = crate::check::validator().validate(&module) {
            return Err(unsuitable(&with_causes(error.as_inner())));
        }
        Ok(Workgroup::of(&module, 0, |_| true))
    }
}

impl Workgroup {
    /// The workgroup of an entry point in a module without overrides.
    pub fn of(
        module: &naga::Module,
        entry_point: usize,
        is_used: impl Fn(Handle<naga::GlobalVariable>) -> bool,
    ) -> Self {
        let bytes = (module.global_variables.iter())
            .filter(|&(handle, variable)| {
                variable.space == AddressSpace::WorkGroup && is_used(handle)
            })
            .map(|(_, variable)| module.types[variable.ty].inner.size(module.to_ctx()))
            .map(|size| u64::from(size).next_multiple_of(16));
        Self {
            size: module.entry_points[entry_point].workgroup_size,
            bytes: bytes.sum(),
        }
    }
}

/// Checks that each constant names an override and fits its type.
pub fn check_constants(kernel: &Specialized) -> Result<(), Error> {
    let checked = &kernel.module.checked;
    Constants::new(
        checked,
        checked.kernel(kernel.entry)?,
        &kernel.constants,
        None,
    )
    .map(drop)
}

fn find(module: &naga::Module, name: &str) -> Result<Handle<Override>, Error> {
    let id = name.parse::<u16>().ok();
    let mut overrides = module.overrides.iter();
    let found =
        overrides.find(|(_, o)| o.name.as_deref() == Some(name) || id.is_some() && o.id == id);
    found.map(|(handle, _)| handle).ok_or_else(|| {
        let names = module
            .overrides
            .iter()
            .filter_map(|(_, o)| o.name.as_deref());
        let known = match names.collect::<Vec<_>>().join("`, `") {
            names if names.is_empty() => "none".to_owned(),
            names => format!("`{names}`"),
        };
        Error::Invalid(format!(
            "the module has no override `{name}`; it has {known}"
        ))
    })
}

/// The value that `scalar` gives `value`, if it fits.
fn fit(value: Constant, scalar: Scalar) -> Option<f64> {
    let round = |value: f64| match scalar {
        Scalar::F16 => Some(half::f16::from_f64(value).to_f64()),
        Scalar::F32 => Some(f64::from(value as f32)),
        Scalar::F64 => Some(value),
        _ => None,
    };
    let integer = match value {
        Constant::Bool(value) => return (scalar == Scalar::BOOL).then_some(value.into()),
        Constant::Float(value) => return round(value).filter(|value| value.is_finite()),
        Constant::Int(value) => i128::from(value),
        Constant::Uint(value) => i128::from(value),
    };
    let fits = match scalar {
        Scalar::I16 => i16::try_from(integer).is_ok(),
        Scalar::U16 => u16::try_from(integer).is_ok(),
        Scalar::I32 => i32::try_from(integer).is_ok(),
        Scalar::U32 => u32::try_from(integer).is_ok(),
        _ => round(integer as f64)? as i128 == integer,
    };
    fits.then_some(integer as f64)
}

/// The default of an override, if it is a literal.
fn default_of(module: &naga::Module, handle: Handle<Override>) -> Option<f64> {
    let mut expression = &module.global_expressions[module.overrides[handle].init?];
    while let Expression::Constant(constant) = *expression {
        expression = &module.global_expressions[module.constants[constant].init];
    }
    let Expression::Literal(literal) = *expression else {
        return None;
    };
    Some(match literal {
        Literal::Bool(value) => value.into(),
        Literal::I16(value) => value.into(),
        Literal::U16(value) => value.into(),
        Literal::I32(value) => value.into(),
        Literal::U32(value) => value.into(),
        Literal::F16(value) => value.into(),
        Literal::F32(value) => value.into(),
        Literal::F64(value) => value,
        _ => return None,
    })
}

/// Gives override-sized arrays their length, so that no override remains.
fn fix_array_sizes(module: &mut naga::Module) {
    let handles: Vec<_> = module.types.iter().map(|(handle, _)| handle).collect();
    for handle in handles {
        if let TypeInner::Array {
            base,
            size: size @ ArraySize::Pending(_),
            stride,
        } = module.types[handle].inner
            && let Ok(IndexableLength::Known(len)) = size.resolve(module.to_ctx())
            && let Some(len) = std::num::NonZeroU32::new(len)
        {
            // The arena holds each type once, so the name keeps it apart from an equal one.
            let name = Some(format!("sized array {}", handle.index()));
            let size = ArraySize::Constant(len);
            let inner = TypeInner::Array { base, size, stride };
            module.types.replace(handle, naga::Type { name, inner });
        }
    }
}

fn explain(error: PipelineConstantError) -> Error {
    match error {
        PipelineConstantError::MissingValue(name) => Error::Invalid(format!(
            "the override `{name}` has no default, so the launch must give it a value"
        )),
        PipelineConstantError::ValidationError(error) => match error.as_inner() {
            ValidationError::Layouter(_) => Error::KernelArgument(
                "the constants ask for more than 2 GiB of local memory, past the limit of any device".into(),
            ),
            error => unsuitable(&with_causes(error)),
        },
        error => unsuitable(&with_causes(&error)),
    }
}

fn unsuitable(cause: &str) -> Error {
    Error::Invalid(format!(
        "the kernel is not valid with these constants: {cause}"
    ))
}
