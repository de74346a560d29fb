//! Compiles naga's IR into a [`Program`].
//!
//! Vectors, matrices and small composites are taken apart into scalars, each with a register.
//! Variables live in registers too, unless they are large or indexed at run time.

mod arithmetic;
mod bits;
mod builder;
mod entry;
mod expression;
mod finish;
mod function;
mod math;
mod memory;
mod origin;
mod statement;
mod subgroup;
mod survey;
mod value;

use std::rc::Rc;

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{EntryPoint, Function, GlobalVariable, Handle, Module, ShaderStage, Span};
use rustc_hash::FxHashMap;

use self::builder::{Builder, Role};
use self::function::{Callee, Frame};
use self::survey::Survey;
use self::value::{Pointer, TableKey};
use crate::lanes::MAX_LANES;
use crate::program::{Inputs, KERNEL_SCOPE, Program, Reg, Region, Site, Symbols};
use crate::shape::Shape;
use crate::{Error, Options};

/// The most steps in a program. It also bounds the number of sites, which the checker relies on.
const MAX_STEPS: usize = 4_000_000;

pub(crate) fn compile(
    module: &Module,
    name: &str,
    source: &str,
    options: Options,
) -> Result<Program, Error> {
    let entry = only_entry(module)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(module)
        .map_err(|error| Error::Internal(error.emit_to_string(source)))?;
    let survey = Survey::new(module, &entry.function);
    let mut compiler = Compiler::new(module, &info, &survey, options, entry.workgroup_size);
    for (handle, _) in module.global_variables.iter() {
        if survey.used_globals.contains(&handle) {
            compiler.declare_global(handle)?;
        }
    }
    for ((handle, _), facts) in module.functions.iter().zip(&survey.functions) {
        if facts.callers > 0 && !facts.inlined {
            compiler.define_function(handle)?;
        }
    }
    let top = compiler.define_entry(entry)?;
    Ok(compiler.into_program(top, name, source))
}

fn only_entry(module: &Module) -> Result<&EntryPoint, Error> {
    let [entry] = &module.entry_points[..] else {
        let count = module.entry_points.len();
        return Err(Error::lacks(format!("a module with {count} entry points")));
    };
    if entry.stage != ShaderStage::Compute {
        return Err(Error::lacks(format!("{:?} shaders", entry.stage)));
    }
    if entry.workgroup_size_overrides.is_some() {
        return Err(Error::lacks("overrides without a value"));
    }
    let size = entry.workgroup_size;
    if size.into_iter().fold(1, u32::saturating_mul) as usize > MAX_LANES {
        return Err(Error::lacks(format!(
            "a workgroup size of {size:?}: the most is {MAX_LANES} invocations"
        )));
    }
    Ok(entry)
}

struct Compiler<'m> {
    module: &'m Module,
    info: &'m ModuleInfo,
    survey: &'m Survey,
    options: Options,
    workgroup_size: [u32; 3],
    /// The number of scalars in each of the module's types.
    scalar_counts: Vec<usize>,

    code: Builder,
    inputs: Inputs<Reg>,
    regions: Vec<Region>,
    sites: Vec<Site>,
    constants: Vec<u8>,
    tables: FxHashMap<TableKey, Reg>,
    globals: FxHashMap<Handle<GlobalVariable>, Pointer<'m>>,
    callees: FxHashMap<Handle<Function>, Rc<Callee<'m>>>,
    scopes: u32,
    workgroup_bytes: u32,
    private_bytes: u32,

    frame: Frame<'m>,
    module_frame: Option<Frame<'m>>,
    /// The bytes of private memory in use at this point of the code.
    private_top: u32,
    span: Span,
}

impl<'m> Compiler<'m> {
    fn new(
        module: &'m Module,
        info: &'m ModuleInfo,
        survey: &'m Survey,
        options: Options,
        workgroup_size: [u32; 3],
    ) -> Self {
        let mut code = Builder::new();
        let mut input = |()| code.register(Role::Shared);
        let inputs = Inputs {
            local_index: input(()),
            global_x: input(()),
            group_id: [(); 3].map(&mut input),
            group_count: [(); 3].map(input),
        };
        let mut compiler = Self {
            module,
            info,
            survey,
            options,
            workgroup_size,
            scalar_counts: Vec::new(),
            code,
            inputs,
            regions: Vec::new(),
            sites: Vec::new(),
            constants: Vec::new(),
            tables: FxHashMap::default(),
            globals: FxHashMap::default(),
            callees: FxHashMap::default(),
            scopes: KERNEL_SCOPE + 1,
            workgroup_bytes: 0,
            private_bytes: 0,
            frame: Frame::new(&module.global_expressions, None),
            module_frame: Some(Frame::new(&module.global_expressions, None)),
            private_top: 0,
            span: Span::UNDEFINED,
        };
        for (_, ty) in module.types.iter() {
            let count = Shape::of(&ty.inner).map_or(1, |shape| compiler.count(shape));
            compiler.scalar_counts.push(count);
        }
        compiler
    }

    fn check_size(&self) -> Result<(), Error> {
        if self.code.code.len() <= MAX_STEPS {
            return Ok(());
        }
        Err(Error::lacks(format!(
            "a kernel of more than {MAX_STEPS} scalar operations; use loops, or split it"
        )))
    }

    fn into_program(self, entry: u32, name: &str, source: &str) -> Program {
        let traits = self.code.traits;
        let finished = finish::finish(self.code);
        let rename = |reg: Reg| finished.renamed[reg.index()];
        Program {
            name: name.into(),
            options: self.options,
            workgroup_size: self.workgroup_size,
            entry: finished.positions[entry as usize],
            columns: finished
                .registers
                .iter()
                .filter(|value| value.is_none())
                .count(),
            inputs: Inputs {
                local_index: rename(self.inputs.local_index),
                global_x: rename(self.inputs.global_x),
                group_id: self.inputs.group_id.map(rename),
                group_count: self.inputs.group_count.map(rename),
            },
            code: finished.code,
            registers: finished.registers,
            labels: finished.label_slots,
            scopes: self.scopes as usize,
            regions: self.regions,
            constants: self.constants,
            workgroup_bytes: self.workgroup_bytes,
            private_bytes: self.private_bytes,
            traits,
            symbols: self.options.check.then(|| Symbols {
                source: source.into(),
                types: self.module.types.clone(),
                sites: self.sites,
            }),
        }
    }
}
