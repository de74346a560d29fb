//! An expression as a WGSL function.

use crate::scalar::{bits_type, value_type};
use crate::{Binary, DType, Expression, Node, Step, Unary};

/// The function `formula`. It takes the bits of each input, then the position if it uses that, and
/// returns a value.
pub(super) fn formula(expression: &Expression) -> String {
    function("formula", expression, false)
}

/// As [`formula`], with another name. `has_plain_form` adds the form of `common/optimism.wgsl`.
pub(super) fn named_formula(name: &str, expression: &Expression, has_plain_form: bool) -> String {
    let plain = has_plain_form.then(|| function(&format!("{name}_plain"), expression, true));
    function(name, expression, false) + &plain.unwrap_or_default()
}

/// How many of its nodes have a function in `scalar/plain.wgsl`.
pub(super) fn plain_nodes(expression: &Expression) -> usize {
    expression.nodes().iter().filter_map(doubts).count()
}

/// When the plain function of `node` will not do, if it has one.
fn doubts(node: &Node) -> Option<String> {
    use Binary::{Add, Divide, Multiply, Subtract};
    match node.step {
        _ if node.dtype != DType::F32 => None,
        Step::Unary(Unary::Exp, x) => Some(format!("is_doubtful_exponent_f32(v{x})")),
        Step::Unary(Unary::Square, x) => Some(format!("is_faint_f32(v{x})")),
        Step::Binary(Add | Subtract | Multiply, a, b) => {
            Some(format!("is_faint_f32(v{a}) | is_faint_f32(v{b})"))
        }
        Step::Binary(Divide, a, b) => Some(format!(
            "is_doubtful_dividend_f32(v{a}) | is_doubtful_divisor_f32(v{b})"
        )),
        _ => None,
    }
}

fn function(name: &str, expression: &Expression, is_plain: bool) -> String {
    let inputs = expression.input_dtypes().enumerate();
    let mut parameters: Vec<_> = inputs
        .map(|(number, dtype)| format!("input{number}: {}", bits_type(dtype)))
        .collect();
    parameters.extend(expression.has_position().then(|| "position: vec2u".into()));
    parameters.extend(is_plain.then(|| "doubts: ptr<function, bool>".into()));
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
        let is_function = matches!(node.step, Step::Unary(..) | Step::Binary(..));
        body += &match doubts(node).filter(|_| is_plain) {
            Some(doubts) => {
                format!("    *doubts |= {doubts};\n    let v{number} = plain_{value};\n")
            }
            // The functions of other types already keep a compiler from joining two roundings.
            None if is_function && node.dtype == DType::F64 => {
                format!("    let v{number} = pin_f64({value});\n")
            }
            None => format!("    let v{number} = {value};\n"),
        };
    }
    let result = expression.result();
    format!(
        "fn {name}({}) -> {} {{\n{body}    return v{result};\n}}\n",
        parameters.join(", "),
        value_type(expression.dtype(result))
    )
}
