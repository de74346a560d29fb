//! Parses linked kernels.

use naga::front::wgsl::{ParseError, parse_str};
use naga::{Block, Expression, Function, Module, Span, Statement};

/// Parses a kernel that may have been [linked](super::link).
///
/// Casts between an `f64` and two words exist in naga's IR, but WGSL can only spell them by way of
/// `u64`, which a device with `f64` need not have. They are put in here.
pub fn parse(text: &str) -> Result<Module, ParseError> {
    let mut module = parse_str(text)?;
    for (_, function) in module.functions.iter_mut() {
        if let Some("from_bits_f64" | "to_bits_f64") = function.name.as_deref() {
            cast_argument(function);
        }
    }
    Ok(module)
}

/// Makes `function` return the bits of its argument.
fn cast_argument(function: &mut Function) {
    let Some(ty) = function.result.as_ref().map(|result| result.ty) else {
        return;
    };
    function.named_expressions.clear();
    let expressions = &mut function.expressions;
    expressions.clear();
    let expr = expressions.append(Expression::FunctionArgument(0), Span::UNDEFINED);
    let cast = expressions.append(Expression::Bitcast { expr, ty }, Span::UNDEFINED);
    function.body = Block::from_vec(vec![
        Statement::Emit(expressions.range_from(1)),
        Statement::Return { value: Some(cast) },
    ]);
}
