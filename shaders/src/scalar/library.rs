//! The files under `wgsl/scalar`, taken apart into functions, constants and structures.
//!
//! An item whose name ends in `_T` stands for one of each type that its file is for. In it, `T` is
//! that type and `R` the type of a complex number's parts, on their own and at the end of a name.

use std::collections::HashMap;

use super::link::rewrite;
use super::{carrier, convert, value_type};
use crate::DType::{self, *};
use crate::{Aspect, Target, Vendor};

struct File {
    text: &'static str,
    types: &'static [DType],
}

macro_rules! files {
    ($($name:literal: $types:expr,)*) => {
        &[$(File { text: include_str!(concat!("../../wgsl/", $name)), types: $types }),*]
    };
}

const FLOATS: &[DType] = &[F32, F64];

/// An item's own name is looked for first, then its generic one; and the earlier file wins.
const FILES: &[File] = files![
    "common/half.wgsl": &[],
    "scalar/narrow.wgsl": &[],
    "scalar/formats.wgsl": &[],
    "scalar/constants.wgsl": &[],
    "scalar/subnormal.wgsl": &[],
    "scalar/plain.wgsl": &[],
    "scalar/random.wgsl": &[],
    "scalar/wide.wgsl": &[I64, U64],
    "scalar/integer.wgsl": &[I32, U32, I64, U64],
    "scalar/float.wgsl": FLOATS,
    "scalar/nextafter.wgsl": &[F16, BF16, F32, F64],
    "scalar/convert.wgsl": FLOATS,
    "scalar/exact.wgsl": FLOATS,
    "scalar/division.wgsl": FLOATS,
    "scalar/roots.wgsl": FLOATS,
    "scalar/exponential.wgsl": FLOATS,
    "scalar/trigonometric.wgsl": FLOATS,
    "scalar/hyperbolic.wgsl": FLOATS,
    "scalar/error_function.wgsl": FLOATS,
    "scalar/complex.wgsl": &[C64, C128],
    "scalar/complex_transcendental.wgsl": &[C64, C128],
    "scalar/shared.wgsl": &[Bool, I32, U32, I64, U64, F32, F64, C64, C128],
];

/// These come before all others on a device with 64-bit integers.
const WITH_INT64: &[File] = files!["scalar/wide_native.wgsl": &[I64, U64],];

/// And these on a card of NVIDIA's.
const ON_NVIDIA: &[File] = files!["scalar/nvidia.wgsl": &[],];

/// The items that one target has, by the names in their files.
pub(super) struct Library(HashMap<&'static str, Vec<File>>);

impl Library {
    pub fn new(target: &Target) -> Self {
        let native = target.aspects.has(Aspect::Int64);
        let mut items = HashMap::<_, Vec<_>>::with_capacity(512);
        let own = ON_NVIDIA.iter().filter(|_| target.vendor == Vendor::Nvidia);
        for file in WITH_INT64.iter().filter(|_| native).chain(own).chain(FILES) {
            let mut rest = file.text;
            while let Some((name, text)) = next_item(&mut rest) {
                let types = file.types;
                items.entry(name).or_default().push(File { text, types });
            }
        }
        Self(items)
    }

    /// The WGSL that declares `name`, if the library has it.
    pub fn definition(&self, name: &str) -> Option<String> {
        if let Some(items) = self.0.get(name) {
            return Some(format!("{}\n", items[0].text));
        }
        let (stem, suffix) = name.rsplit_once('_')?;
        let dtype = named(suffix)?;
        let mut generic = self.0.get(&*format!("{stem}_T")).into_iter().flatten();
        if let Some(item) = generic.find(|item| item.types.contains(&dtype)) {
            return Some(specialise(item.text, dtype));
        }
        match stem.strip_suffix("_from").and_then(named) {
            Some(to) => Some(convert::definition(to, dtype)),
            None => self.by_carrier(stem, dtype),
        }
    }

    /// A function of a narrow type that calls the carrier's, and narrows a result of that type.
    fn by_carrier(&self, stem: &str, dtype: DType) -> Option<String> {
        let wide = Some(carrier(dtype)).filter(|&wide| wide != dtype)?;
        let model = self.definition(&format!("{stem}_{wide}"))?;
        let (_, header) = model.strip_prefix("fn ")?.split_once('(')?;
        let (parameters, result) = header.split_once(" {")?.0.split_once(") -> ")?;
        let names = parameters.split(',').filter_map(|one| one.split_once(':'));
        let arguments: Vec<_> = names.map(|(name, _)| name).collect();
        let mut call = format!("{stem}_{wide}({})", arguments.join(","));
        if result == value_type(dtype) {
            call = format!("{dtype}_from_{wide}({call})");
        }
        Some(format!(
            "fn {stem}_{dtype}({parameters}) -> {result} {{ return {call}; }}\n"
        ))
    }
}

fn named(name: &str) -> Option<DType> {
    let mut all = DType::ALL.iter().copied();
    all.find(|dtype| dtype.name() == name)
}

/// Takes the name and text of an item off `rest`. An item is one line, or ends with an unindented
/// brace.
fn next_item(rest: &mut &'static str) -> Option<(&'static str, &'static str)> {
    loop {
        let (line, after) = rest.split_once('\n')?;
        let Some(("fn" | "const" | "struct", header)) = line.split_once(' ') else {
            *rest = after;
            continue;
        };
        let end = match line.trim_end().ends_with('{') {
            true => rest.find("\n}")? + 2,
            false => line.len(),
        };
        let text;
        (text, *rest) = rest.split_at(end);
        return Some((header.split(['(', ':', ' ']).next()?, text));
    }
}

fn specialise(text: &str, dtype: DType) -> String {
    let mut result = String::with_capacity(2 * text.len());
    rewrite(text, &mut result, |word, result| {
        let (stem, last) = word.split_at(word.len() - 1);
        let meant = match last {
            "T" => dtype,
            "R" => dtype.real(),
            _ => return result.push_str(word),
        };
        match stem.as_bytes().last() {
            None => result.push_str(value_type(meant)),
            Some(b'_') => result.extend([stem, meant.name()]),
            Some(_) => result.push_str(word),
        }
    });
    result + "\n"
}
