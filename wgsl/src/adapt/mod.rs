//! The pass over naga's IR that turns a checked module and a recipe into a dispatchable module.

pub(crate) mod accessors;
mod builder;
mod declarations;
mod entry;
mod portable;
mod reduce;
mod rewrite;
mod shallow;
mod storage;
mod values;
mod zero;

use naga::{PredeclaredType, Scalar, Span, TypeInner};

use self::builder::Builder;
use self::declarations::{Interface, add_type, array_of};
use self::entry::Wrapper;
pub(crate) use self::reduce::totals_layout;
use self::rewrite::{Source, Sources, rewrite};
use self::storage::Storage;
use crate::Error;
use crate::check::{Checked, atomic_aspect, scalar_aspect, union};
use crate::program::{Form, Recipe, Role, UPLOAD_WORDS, Variant, word};

/// Builds the module of a recipe. Call it on a large stack.
pub(crate) fn build(checked: &Checked, recipe: &Recipe) -> Result<naga::Module, Error> {
    let mut module = checked.module.clone();
    match &recipe.role {
        Role::Kernel(variant) => adapt_kernel(&mut module, checked, recipe, variant),
        &Role::Combine { accumulator, width } => {
            reduce::add_combine_kernel(&mut module, &recipe.accumulators, accumulator, width);
        }
        Role::Upload => return Ok(upload_module()),
    }
    drop_unsupported_result_types(&mut module, checked, recipe);
    let mut module = recipe.constants.apply(module)?;
    // The CPU device zeroes workgroup memory itself.
    if matches!(&recipe.role, Role::Kernel(variant) if !variant.drops_stray_accesses) {
        zero::zero_workgroup_memory(&mut module, recipe.accumulators.len());
    }
    shallow::name_deep_expressions(&mut module);
    Ok(module)
}

fn adapt_kernel(module: &mut naga::Module, checked: &Checked, recipe: &Recipe, variant: &Variant) {
    let kernel = &checked.kernels[recipe.entry];
    let identities: u32 = recipe.accumulators.iter().map(|a| a.words(module)).sum();
    let mut word = word::identities(kernel) + identities;
    let words = word + variant.argument_words(kernel);
    let mut interface = Interface::new(module, words.next_multiple_of(4));

    let mut sources = Sources::default();
    for (parameter, &form) in kernel.parameters.iter().zip(&variant.forms) {
        let source = match form {
            Form::Unused => continue,
            Form::Value => Source::Value {
                ty: parameter.element,
                offset: 4 * word,
            },
            Form::Whole { .. } | Form::Pieces { .. } => Source::Storage(Storage::new(
                module,
                &mut interface,
                parameter,
                (form, word),
                variant.drops_stray_accesses,
            )),
        };
        sources.insert(parameter.variable, source);
        word += form.words(parameter);
    }
    let totals = (!recipe.accumulators.is_empty())
        .then(|| reduce::bind_totals(module, &mut interface, &recipe.accumulators));

    for (handle, function) in checked.module.functions.iter() {
        let builder = Builder::new(module, &interface);
        module.functions[handle] = rewrite(builder, function, &checked.info[handle], &sources);
    }
    let original = &checked.module.entry_points[kernel.entry_point].function;
    let info = checked.info.get_entry_point(kernel.entry_point);
    let mut body = rewrite(Builder::new(module, &interface), original, info, &sources);
    body.name = Some(format!("{}_body", kernel.name));
    let wrapper = Wrapper {
        kernel,
        body: module.functions.append(body, Span::UNDEFINED),
        inputs: &original.arguments,
        workgroup_size: variant.workgroup_size,
        drops_stray_accesses: variant.drops_stray_accesses,
        accumulators: &recipe.accumulators,
        totals,
        slots: variant.slots,
    };
    wrapper.build(Builder::new(module, &interface));
}

/// Compaction keeps the result structs of built-in functions, used or not, and those of another
/// entry point may need an aspect that this one does not.
fn drop_unsupported_result_types(module: &mut naga::Module, checked: &Checked, recipe: &Recipe) {
    let aspects = (recipe.accumulators.iter())
        .map(|accumulator| accumulator.aspects(checked))
        .fold(checked.kernels[recipe.entry].facts.aspects, union);
    module.special_types.predeclared_types.retain(|key, _| {
        let needed = match *key {
            PredeclaredType::AtomicCompareExchangeWeakResult(scalar) => atomic_aspect(scalar),
            PredeclaredType::ModfResult { scalar, .. }
            | PredeclaredType::FrexpResult { scalar, .. } => scalar_aspect(scalar),
        };
        needed.is_none_or(|aspect| aspects.has(aspect))
    });
}

fn upload_module() -> naga::Module {
    let mut module = naga::Module::default();
    let mut interface = Interface::new(&mut module, UPLOAD_WORDS);
    let word = add_type(&mut module, TypeInner::Scalar(Scalar::U32));
    let words = array_of(&mut module, word, None);
    let words = interface.bind(&mut module, "words", words, true);
    let mut b = Builder::new(&mut module, &interface);
    let words = b.variable(words);
    for index in 0..UPLOAD_WORDS {
        let (pointer, value) = (b.member(words, index), b.param(index));
        b.store(pointer, value);
    }
    b.finish_entry_point("upload_value", [1; 3]);
    module
}
