//! Follows values that grow evenly from lane to lane, as most indices do, without computing them.

use std::ops::Range;

use crate::lanes::{Form, Op, Register, Trend};
use crate::program::STRAY;

/// The value in lane zero and the step of the result of `op` over `lanes`, if it has such a form.
/// Neither of the first two operands may be a plain column.
#[inline]
pub(super) fn follow(op: &Op, args: [&Register; 3], lanes: Range<usize>) -> Option<(u32, u32)> {
    let at = |lane: usize| {
        let [a, b, c] = args.map(|arg| u64::from(arg.ramp_at(lane) as u32));
        (op.scalar)(a, b, c) as u32
    };
    let one_ramp = args[0].form == Form::Uniform || args[1].form == Form::Uniform;
    let (first, last) = (lanes.start, lanes.end - 1);
    // Such an operand rises steadily whether it is signed or not.
    let rises = |arg: &Register| {
        let start = u64::from(arg.ramp_at(first) as u32);
        let rise = arg.ramp_at(last) - arg.ramp_at(first);
        rise == 0 || start + rise <= i32::MAX as u64
    };
    let linear = match op.trend {
        Trend::None => false,
        Trend::Sum => true,
        Trend::Product => one_ramp,
        Trend::Extreme => {
            let is_chosen = |arg: &&Register| {
                [first, last].map(at) == [first, last].map(|lane| arg.ramp_at(lane) as u32)
            };
            one_ramp && rises(args[0]) && rises(args[1]) && args[..2].iter().any(is_chosen)
        }
        Trend::Choice => args[2].is_uniform(),
        Trend::Comparison => {
            let steady = one_ramp && rises(args[0]) && rises(args[1]);
            return steady
                .then(|| at(first))
                .filter(|&answer| answer == at(last))
                .map(|answer| (answer, 0));
        }
        Trend::Offset => rises(args[0]) && rises(args[1]) && at(last) != STRAY,
    };
    linear.then(|| {
        let start = at(first);
        let step = at(first + 1).wrapping_sub(start);
        (start.wrapping_sub(step.wrapping_mul(first as u32)), step)
    })
}
