//! Renders the templates under `wgsl/`.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};

use crate::PlanError;

macro_rules! templates {
    ($($name:literal,)*) => {
        &[$(($name, include_str!(concat!("../../wgsl/", $name)))),*]
    };
}

const TEMPLATES: &[(&str, &str)] = templates![
    "array/each.wgsl",
    "array/elementwise.wgsl",
    "array/indexed.wgsl",
    "array/key.wgsl",
    "array/reduce.wgsl",
    "array/sort_count.wgsl",
    "array/sort_move.wgsl",
    "array/sort_short.wgsl",
    "common/half.wgsl",
    "common/lanes.wgsl",
    "common/launch.wgsl",
    "common/optimism.wgsl",
    "common/storage.wgsl",
    "common/walk.wgsl",
    "copy/dense.wgsl",
    "copy/packed.wgsl",
    "copy/strided.wgsl",
    "copy/transpose.wgsl",
    "fused/operand.wgsl",
    "fused/port.wgsl",
    "fused/rows.wgsl",
    "matmul/bias.wgsl",
    "matmul/cooperative.wgsl",
    "matmul/dot.wgsl",
    "matmul/fragments.wgsl",
    "matmul/operands.wgsl",
    "matmul/panel.wgsl",
    "matmul/sums.wgsl",
    "matmul/tiled.wgsl",
    "matmul/tiles.wgsl",
    "network/correlate_cooperative.wgsl",
    "network/correlate_direct.wgsl",
    "network/correlate_sum.wgsl",
    "network/correlate_tiled.wgsl",
    "network/correlate_units.wgsl",
    "network/embedding.wgsl",
    "network/likelihood.wgsl",
    "network/lines.wgsl",
    "network/operands.wgsl",
    "network/spans.wgsl",
    "network/taps.wgsl",
    "network/windows.wgsl",
    "scan/chained.wgsl",
    "scan/element.wgsl",
    "scan/lines.wgsl",
    "scan/operator.wgsl",
    "scan/quad.wgsl",
    "scan/reset.wgsl",
    "scan/status.wgsl",
    "snippets/arguments.wgsl",
    "snippets/elementwise.wgsl",
    "snippets/operator.wgsl",
    "snippets/own.wgsl",
    "snippets/params.wgsl",
    "snippets/quad.wgsl",
    "snippets/visit.wgsl",
    "snippets/words.wgsl",
];

/// The text of the template `name` for `context`.
pub(super) fn render(name: &str, context: Value) -> Result<String, PlanError> {
    try_render(name, context).map_err(|error| PlanError::Internal(format!("{error:#}")))
}

fn try_render(name: &str, context: Value) -> Result<String, minijinja::Error> {
    // A shared environment would bring a lock, which a forked child could inherit locked.
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()?,
    );
    environment.set_loader(|name| {
        let template = TEMPLATES.iter().find(|(known, _)| *known == name);
        Ok(template.map(|(_, text)| text.to_string()))
    });
    environment.get_template(name)?.render(context)
}
