//! Arguments that one binding cannot hold: the launch is split, or the argument is.

use wycl_shaders::Planner;

use super::dispatcher::Dispatcher;
use super::region::Region;
use super::staging::stage;
use super::too_large;
use crate::Error;
use crate::parameter::Shape;

/// The most bindings behind one variable. Each access tests them all.
const MAX_PIECES: usize = 64;

pub(super) fn is_oversized(planner: &Planner<'_>, region: &Region<'_>) -> bool {
    region.window.is_none() && region.packed_size() > planner.target.max_binding_bytes
}

pub(super) fn plan<'a>(
    planner: &mut Planner<'_>,
    dispatcher: &mut Dispatcher<'_, 'a>,
    regions: &mut [Region<'a>],
    elementwise: bool,
) -> Result<(), Error> {
    let (space, kernel) = (dispatcher.space, dispatcher.job.kernel);
    let limit = planner.target.max_binding_bytes;
    let is_scattered =
        |region: &Region<'_>| !region.runs.axes.is_empty() && region.packed_size() > limit;
    let write_backs = stage(planner, regions, is_scattered)?;

    // The launch is cut along its outermost axis, between layers of workgroups.
    let axis = (0..3).rfind(|&axis| space.extent[axis] > 1).unwrap_or(0);
    let product = |extents: &[u32]| {
        extents
            .iter()
            .map(|&extent| u64::from(extent))
            .fold(1, u64::saturating_mul)
    };
    let invocations = product(&space.extent);
    let layer = product(&space.extent[..axis])
        .saturating_mul(space.workgroup_size[axis].into())
        .min(invocations);

    // For each region, its bindings; none if it follows the launch.
    let mut fixed = Vec::new();
    for region in &*regions {
        let parameter = region.parameter;
        let follows = elementwise && region.count == invocations && parameter.header == 0;
        fixed.push(if !is_oversized(planner, region) {
            Some(vec![region.clone()])
        } else if parameter.shape == Shape::Fixed {
            return Err(too_large(
                planner,
                kernel,
                region,
                "declare it as a runtime-sized array",
            ));
        } else if follows && layer.saturating_mul(parameter.stride) <= limit {
            None
        } else {
            Some(split(planner, region))
        });
    }
    let needed: usize = fixed
        .iter()
        .map(|pieces| pieces.as_ref().map_or(1, Vec::len))
        .sum();
    for (region, pieces) in regions.iter().zip(&fixed) {
        let Some(pieces @ [first, ..]) = pieces.as_deref() else {
            continue;
        };
        let covered: u64 = pieces.iter().map(|piece| piece.count).sum();
        if first.piece.is_some()
            && (covered < region.count || needed > dispatcher.free_bindings(planner))
        {
            let advice = format!(
                "{} bindings do not suffice to split it, so declare the kernel element-wise \
                 if invocation i touches only element i of a range as long as the array, or launch on parts",
                planner.target.max_bindings.min(MAX_PIECES as u32)
            );
            return Err(too_large(planner, kernel, region, &advice));
        }
    }

    let mut part = space.whole();
    while part[axis].start < space.groups[axis] {
        let first = u64::from(part[axis].start) * layer;
        let followers = regions
            .iter()
            .zip(&fixed)
            .filter(|(_, pieces)| pieces.is_none());
        let reach = followers
            .map(|(region, _)| region.reach(planner, first))
            .min();
        part[axis].end = match reach {
            Some(reach) if first + reach < invocations => {
                part[axis].start + (reach / layer).max(1) as u32
            }
            _ => space.groups[axis],
        };
        let count = u64::from(part[axis].end)
            .saturating_mul(layer)
            .min(invocations)
            - first;
        let mut bound: Vec<_> = (regions.iter().zip(&fixed))
            .flat_map(|(region, pieces)| {
                pieces
                    .clone()
                    .unwrap_or_else(|| vec![region.piece(planner, first, count)])
            })
            .collect();
        dispatcher.plan(planner, &mut bound, &part)?;
        part[axis].start = part[axis].end;
    }
    write_backs.plan(planner)
}

/// Cuts a region into at most [`MAX_PIECES`] pieces, which may not reach its end.
fn split<'a>(planner: &Planner<'_>, region: &Region<'a>) -> Vec<Region<'a>> {
    let mut pieces = Vec::new();
    let mut first = 0;
    loop {
        let count = region.reach(planner, first);
        pieces.push(region.piece(planner, first, count));
        first += count;
        if first == region.count || count == 0 || pieces.len() == MAX_PIECES {
            return pieces;
        }
    }
}
