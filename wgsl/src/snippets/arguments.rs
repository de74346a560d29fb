//! The list of arguments: `name: type`, with commas.

use std::fmt;
use std::ops::Range;

use wycl_shaders::DType;

use super::text::{Grammar, Snippet};
use crate::Error;
use crate::check::{Scalars, Token, tokens};

/// The types that a value may have. Their names are the same in WGSL.
const VALUE_TYPES: [DType; 8] = {
    use DType::*;
    [Bool, I32, U32, F32, I64, U64, F16, F64]
};

/// Each type of array element that WGSL lacks or does not have everywhere, and how snippets see it.
const WIDENED: [(DType, &str); 6] = [
    (DType::U8, "u32"),
    (DType::U16, "u32"),
    (DType::I8, "i32"),
    (DType::I16, "i32"),
    (DType::F16, "f32"),
    (DType::BF16, "f32"),
];

pub(super) const PACKED_BYTES: &str = "u8x4";

/// What `array<...>` holds for an array of `dtype`.
pub fn element_type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "u8",
        DType::C64 => "vec2<f32>",
        DType::C128 => "vec2<f64>",
        _ => dtype.name(),
    }
}

/// The narrow type called `name`, and the WGSL type that stands for it.
pub(super) fn widened(name: &str) -> Option<(DType, &'static str)> {
    WIDENED.into_iter().find(|(dtype, _)| dtype.name() == name)
}

/// One argument as it is written.
pub(super) struct Declaration<'a> {
    pub name: Token<'a>,
    /// The type of the value, or where that of the elements is in the list.
    pub ty: Result<DType, Range<usize>>,
}

fn place(tokens: &[Token<'_>]) -> Range<usize> {
    let last = tokens[tokens.len() - 1];
    tokens[0].start..last.start + last.text.len()
}

/// Splits the list. naga checks the names and the types of elements later.
pub(super) fn parse<'a>(list: Snippet<'a>, taken: &[&str]) -> Result<Vec<Declaration<'a>>, Error> {
    list.check_contained(Grammar::Expression)?;
    let all: Vec<_> = tokens(list.text).collect();
    let mut depth = 0;
    let items = all.split(|token| {
        depth +=
            i32::from(matches!(token.text, "<" | "(")) - i32::from(matches!(token.text, ">" | ")"));
        depth == 0 && token.text == ","
    });
    let declare = |item: &[Token<'a>]| {
        let words: Vec<_> = item.iter().map(|token| token.text).collect();
        let ty = match words[..] {
            [name, ":", ..] if taken.contains(&name) => {
                let message = format!("snippets see another `{name}`; rename the argument");
                return Err(list.error(place(&item[..1]), message));
            }
            [_, ":", "array", "<", "bool", ">"] => {
                let message = "an array of bools is declared as `array<u8>`";
                return Err(list.error(place(&item[4..5]), message));
            }
            [_, ":", "array", "<", _, .., ">"] => Err(place(&item[4..item.len() - 1])),
            [_, ":", ref rest @ ..] if !rest.is_empty() => {
                let known = VALUE_TYPES.into_iter().find(|dtype| rest == [dtype.name()]);
                Ok(known.ok_or_else(|| {
                    let names = VALUE_TYPES.map(DType::name).join(", ");
                    let message = format!("an argument is an `array<T>` or one of {names}");
                    list.error(place(&item[2..]), message)
                })?)
            }
            _ => {
                let message = "expected `name: type`, as in `x: array<f32>, scale: f32`";
                return Err(list.error(place(item), message));
            }
        };
        Ok(Declaration { name: item[0], ty })
    };
    items.filter(|item| !item.is_empty()).map(declare).collect()
}

/// The type of an array argument.
#[derive(Clone, Debug)]
pub struct ArrayType {
    /// As it was written.
    pub(super) element: String,
    /// The types of the arrays that fit.
    pub(super) takes: Scalars,
    pub(super) stride: u64,
    /// Its position in the outline's arrays, if the snippets use it.
    pub used_as: Option<usize>,
}

impl ArrayType {
    /// The number of its elements in `count` of `dtype`, or why they do not fit.
    pub fn len_of(&self, dtype: DType, count: u64) -> Result<u64, String> {
        let (stride, bytes) = (self.stride, count.saturating_mul(dtype.size() as u64));
        let is_word_pairs = matches!(dtype, DType::I64 | DType::U64)
            && self.takes.has(DType::U32)
            && stride.is_multiple_of(8);
        if !(self.takes.has(dtype.real()) || is_word_pairs) {
            let advice = element_type_name(dtype);
            return Err(format!(
                "holds {dtype}; convert it, or declare `array<{advice}>`"
            ));
        }
        if !bytes.is_multiple_of(stride) && self.element != PACKED_BYTES {
            return Err(format!(
                "has {bytes} bytes, which are no whole number of elements of {stride}"
            ));
        }
        Ok(bytes.div_ceil(stride))
    }
}

/// What a [`Parameter`] takes.
#[derive(Clone, Debug)]
pub enum ParameterType {
    /// A number of this type.
    Value(DType),
    /// An array.
    Array(ArrayType),
}

/// One checked argument.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its name in the snippets.
    pub name: String,
    /// Its type.
    pub ty: ParameterType,
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.ty {
            ParameterType::Value(dtype) => write!(f, "{}: {dtype}", self.name),
            ParameterType::Array(array) => write!(f, "{}: array<{}>", self.name, array.element),
        }
    }
}
