//! Pooling and resizing, forwards and backwards.

use smallvec::SmallVec;

use super::pieces::{Axes, Piece};
use super::stage::Form;
use super::{Blend, Divisor, Span, THREADS, Windows, number};
use crate::{PlanError, Planner};

/// The first axis along which the window moves.
const SPACE: usize = 2;

/// A larger window is shared by a workgroup.
const MAX_LONE_WINDOW: u64 = 512;
/// It keeps loops below the 65535 turns at which Mesa's CPU driver ends them.
const MAX_WINDOW: u64 = THREADS << 15;
/// Likewise, as the gradient sums a filter's weights again for each output that it visits.
const MAX_SMOOTH_SCALE: f64 = 256.0;

const AXES: Axes = Axes {
    layer: "pooling or resizing",
    letters: &["nc"; 3],
};

/// A bound on the elements that one result takes along an axis of `inputs` and `outputs`.
fn reach(layer: &Windows, span: Span, [inputs, outputs]: [u64; 2]) -> u64 {
    let taps = match (layer.blend, span) {
        (Blend::SmoothCubic, Span::Scaled(scale)) => (4.0 * scale.max(1.0)) as u64 + 2,
        (Blend::SmoothLinear, Span::Scaled(scale)) => (2.0 * scale.max(1.0)) as u64 + 2,
        (Blend::Cubic, _) => 4,
        (Blend::Linear, _) => 2,
        _ => 1,
    };
    let reach = match (span, layer.is_backward) {
        (Span::Sliding(_, taps), false) => return taps.into(),
        (Span::Sliding(slide, taps), true) => {
            u64::from(taps - 1) * slide.dilation as u64 / slide.stride as u64 + 1
        }
        (Span::Adaptive, false) => inputs.div_ceil(outputs) + 1,
        (Span::Adaptive, true) => outputs.div_ceil(inputs) + 1,
        (Span::Scaled(_), false) => taps,
        (Span::Scaled(scale), true) => {
            // With too large a scale, all the later outputs take the last input.
            let at_the_end = outputs as f64 - (inputs as f64 - taps as f64) / scale;
            ((taps as f64 / scale).max(at_the_end) + 2.0) as u64
        }
    };
    reach.min(if layer.is_backward { outputs } else { inputs })
}

pub(super) fn plan(
    planner: &mut Planner<'_>,
    whole: Piece,
    layer: &Windows,
) -> Result<(), PlanError> {
    let (input, output) = if layer.is_backward { (0, 1) } else { (2, 0) };
    let mut fields = SmallVec::<[u32; 16]>::from_slice(&match layer.divisor {
        Divisor::Padded => [1, 0],
        Divisor::Inside => [0, 0],
        Divisor::Fixed(divisor) => [0, divisor as u32],
    });
    fields.push(layer.is_centred.into());
    let is_smooth = matches!(layer.blend, Blend::SmoothLinear | Blend::SmoothCubic);
    let mut window = 1u64;
    for (axis, &span) in (SPACE..).zip(&layer.spans) {
        let lens = [input, output].map(|operand| whole.view(operand).shape[axis]);
        window = window.saturating_mul(reach(layer, span, lens));
        match span {
            Span::Sliding(slide, taps) => {
                fields
                    .extend([slide.start, slide.stride, slide.dilation].map(|field| field as u32));
                fields.push(taps);
            }
            Span::Adaptive if (lens[0] + 1) * (lens[1] + 1) >= 1 << 32 => {
                return Err(PlanError::Limit(format!(
                    "adaptive pooling takes lengths whose product is below 2^32, not {lens:?}"
                )));
            }
            Span::Adaptive => {}
            Span::Scaled(scale) if is_smooth && scale > MAX_SMOOTH_SCALE => {
                return Err(PlanError::Limit(format!(
                    "antialiasing shrinks an axis at most {MAX_SMOOTH_SCALE} times, not {scale}"
                )));
            }
            Span::Scaled(scale) => fields.extend(number(scale, whole.dtype(0))),
        }
    }
    if window > MAX_WINDOW {
        return Err(PlanError::Limit(format!(
            "pooling and resizing take at most {MAX_WINDOW} elements for each result, not {window}"
        )));
    }
    let is_shared = window > MAX_LONE_WINDOW;
    let form = Form::Windows {
        blend: layer.blend,
        is_adaptive: layer.spans[0] == Span::Adaptive,
        is_backward: layer.is_backward,
        is_shared,
    };
    whole.split(planner, AXES, &mut |planner, piece| {
        let results = piece.view(0).count();
        let groups = if is_shared {
            results
        } else {
            results.div_ceil(THREADS)
        };
        piece.launch(planner, form, &fields, (groups, results * (window + 4) * 4))
    })
}
