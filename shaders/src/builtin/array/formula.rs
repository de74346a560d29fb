//! An expression as the WGSL function `formula`.

use crate::scalar::{bits_type, value_type};
use crate::{Expression, Step};

/// It takes the bits of each input, then the position if it uses that, and returns a value.
pub(super) fn formula(expression: &Expression) -> String {
    let inputs = expression.input_dtypes().enumerate();
    let mut parameters: Vec<_> = inputs
        .map(|(number, dtype)| format!("input{number}: {}", bits_type(dtype)))
        .collect();
    parameters.extend(expression.has_position().then(|| "position: vec2u".into()));
    let mut body = String::new();
    for (number, node) in expression.nodes().iter().enumerate() {
        let of = |operand| expression.dtype(operand);
        let value = match node.step {
            Step::Input(input) => format!("from_bits_{}(input{input})", node.dtype),
            Step::Position => "position".into(),
            Step::Cast(x) => format!("{}_from_{}(v{x})", node.dtype, of(x)),
            Step::Unary(function, x) => format!("{}_{}(v{x})", function.name(), of(x)),
            Step::Binary(function, a, b) => format!("{}_{}(v{a}, v{b})", function.name(), of(a)),
            Step::Select(condition, a, b) => format!("select(v{b}, v{a}, v{condition})"),
            Step::Random(counter, seed, bound) => {
                format!("random_below(v{counter}, v{seed}, v{bound})")
            }
        };
        body += &format!("    let v{number} = {value};\n");
    }
    let result = expression.result();
    format!(
        "fn formula({}) -> {} {{\n{body}    return v{result};\n}}\n",
        parameters.join(", "),
        value_type(expression.dtype(result))
    )
}
