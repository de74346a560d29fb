//! From source text to a validated module whose kernels are described.

mod expansion;
mod functions;
mod kernel;
mod report;
mod text;
mod tokens;
mod types;

use naga::front::wgsl::{Frontend, Options};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};

use self::functions::Survey;
pub(crate) use self::functions::{FunctionFacts, start_of};
pub(crate) use self::kernel::Kernel;
pub(crate) use self::report::{error_at, with_causes};
pub(crate) use self::tokens::{Token, tokens, unclosed_comment};
pub(crate) use self::types::{Scalars, TypeTable, atomic_aspect, dtype_of, scalar_aspect, union};
use crate::Error;
use crate::digest::digest;
use crate::stack::on_large_stack;

/// All that a kernel may use on some device.
const CAPABILITIES: Capabilities = Capabilities::IMMEDIATES
    .union(Capabilities::SHADER_FLOAT16)
    .union(Capabilities::FLOAT64)
    .union(Capabilities::SHADER_INT16)
    .union(Capabilities::SHADER_INT64)
    .union(Capabilities::SHADER_INT64_ATOMIC_MIN_MAX)
    .union(Capabilities::SHADER_INT64_ATOMIC_ALL_OPS)
    .union(Capabilities::SHADER_FLOAT32_ATOMIC)
    .union(Capabilities::SUBGROUP)
    .union(Capabilities::SUBGROUP_BARRIER);

pub(crate) fn validator() -> Validator {
    Validator::new(ValidationFlags::all(), CAPABILITIES)
}

/// A valid module within the limits.
pub(crate) struct Checked {
    pub source: String,
    pub digest: u128,
    pub module: naga::Module,
    pub info: ModuleInfo,
    pub types: TypeTable,
    /// One for each function of `module`.
    pub functions: Vec<FunctionFacts>,
    pub kernels: Vec<Kernel>,
}

impl Checked {
    pub fn new(source: &str) -> Result<Self, Error> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        text::check_limits(source)?;
        on_large_stack(|| Self::analyze(source))
    }

    fn analyze(source: &str) -> Result<Self, Error> {
        expansion::check(source)?;
        let options = Options {
            capabilities: CAPABILITIES,
            ..Options::new()
        };
        let module = Frontend::new_with_options(options)
            .parse(&text::without_enable_subgroups(source))
            .map_err(|error| report::parse_error(source, &error))?;
        let types = TypeTable::new(source, &module)?;
        refuse_wide_overrides(source, &module)?;
        let info = validator().validate(&module).map_err(|error| {
            // Spans go from the function down to the expression.
            let innermost = error.spans().last().map(|&(span, _)| span);
            error_at(
                source,
                innermost.unwrap_or_default(),
                with_causes(error.as_inner()),
            )
        })?;

        let mut survey = Survey {
            source,
            module: &module,
            types: &types,
            functions: Vec::new(),
        };
        for (handle, function) in module.functions.iter() {
            let facts = survey.function(function, &info[handle])?;
            survey.functions.push(facts);
        }
        let kernels = (0..module.entry_points.len())
            .filter(|&index| module.entry_points[index].stage == naga::ShaderStage::Compute)
            .map(|index| Kernel::new(&survey, index, info.get_entry_point(index)))
            .collect::<Result<_, _>>()?;
        let functions = survey.functions;
        Ok(Self {
            source: source.to_owned(),
            digest: digest(&source),
            module,
            info,
            types,
            functions,
            kernels,
        })
    }

    /// The kernel at a position that a caller gave.
    pub fn kernel(&self, entry: usize) -> Result<&Kernel, Error> {
        self.kernels.get(entry).ok_or_else(|| {
            let count = self.kernels.len();
            Error::Invalid(format!(
                "there is no kernel {entry} in a module with {count}"
            ))
        })
    }
}

/// naga refuses these too, but says that their type is not a scalar.
fn refuse_wide_overrides(source: &str, module: &naga::Module) -> Result<(), Error> {
    for (handle, constant) in module.overrides.iter() {
        if let Some(naga::Scalar::I64 | naga::Scalar::U64) =
            module.types[constant.ty].inner.scalar()
        {
            let message = "an override cannot be a 64-bit integer; pass it as a value argument";
            return Err(error_at(source, module.overrides.get_span(handle), message));
        }
    }
    Ok(())
}
