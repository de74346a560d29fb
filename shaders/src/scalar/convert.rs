//! The conversions that are composed of those in `wgsl/scalar/convert.wgsl`.

use super::{carrier, value_type};
use crate::DType;

/// Declares the function that converts `from` to `to`.
pub(super) fn definition(to: DType, from: DType) -> String {
    let (parameter, result) = (value_type(from), value_type(to));
    let value = expression(to, from);
    format!("fn {to}_from_{from}(x: {parameter}) -> {result} {{ return {value}; }}\n")
}

fn expression(to: DType, from: DType) -> String {
    let (to_part, from_part) = (to.real(), from.real());
    let (to_wide, from_wide) = (carrier(to), carrier(from));
    let part = |x: &str| format!("{to_part}_from_{from_part}({x})");
    if to == from || to == from_wide {
        "x".into()
    } else if from == DType::Bool {
        format!("select({}(), one_{to_wide}(), x)", value_type(to))
    } else if to == DType::Bool {
        format!("nonzero_{from_wide}(x)")
    } else if to.is_complex() && from.is_complex() {
        format!("vec2({}, {})", part("x.x"), part("x.y"))
    } else if to.is_complex() {
        format!("vec2({}, 0.0)", part("x"))
    } else if from.is_complex() {
        part("x.x")
    } else if from_wide != from {
        format!("{to}_from_{from_wide}(x)")
    } else if from == to_wide {
        format!("from_bits_{to}(to_bits_{to}(x))")
    } else {
        format!("{to}_from_{to_wide}({to_wide}_from_{from}(x))")
    }
}
