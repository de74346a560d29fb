//! Writing the dispatches of the kernel itself.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use wycl_shaders::{Binding, Dispatch, Planner};

use super::grid::Space;
use super::reduce::Reducer;
use super::region::Region;
use super::staging::stage;
use super::{Job, window_of, words};
use crate::program::{Form, Role, word};
use crate::{Argument, Error, limits};

/// The most words in the params of a dispatch.
const MAX_PARAMS: usize = 4096;

pub(super) struct Dispatcher<'j, 'a> {
    pub job: &'j Job<'a>,
    pub space: Space,
    pub arguments: &'j [Argument],
    pub reducer: Option<Reducer<'j>>,
}

/// What the dispatches of one part of a launch have in common.
struct Bound {
    forms: SmallVec<[Form; 8]>,
    bindings: SmallVec<[Binding; 3]>,
    params: SmallVec<[u32; 16]>,
}

impl Dispatcher<'_, '_> {
    /// How many bindings the arguments may take.
    pub fn free_bindings(&self, planner: &Planner<'_>) -> usize {
        (planner.target.max_bindings as usize).saturating_sub(self.reducer.is_some().into())
    }

    /// Runs the workgroups of `part` on `regions`, none of which is oversized.
    pub fn plan(
        &mut self,
        planner: &mut Planner<'_>,
        regions: &mut [Region<'_>],
        part: &[Range<u32>; 3],
    ) -> Result<(), Error> {
        let (job, space) = (self.job, self.space);
        let kernel = job.kernel;
        job.check_bindings(
            planner.target,
            regions.len() + usize::from(self.reducer.is_some()),
        )?;
        let write_backs = stage(planner, regions, |region| region.window.is_none())?;
        let Bound {
            forms,
            bindings,
            params,
        } = self.bind(planner, regions)?;
        let slots = self.reducer.as_ref().map_or(0, |reducer| reducer.slots);
        let shader = job.shader(Role::Kernel(job.variant(planner.target, forms, slots)))?;

        // A loop may go over a whole buffer.
        let looped = regions
            .iter()
            .filter(|_| kernel.facts.has_loops)
            .map(Region::packed_size)
            .sum();
        let group_cost = kernel.cost * u64::from(space.workgroup_size.iter().product::<u32>());
        let most = self
            .reducer
            .as_ref()
            .map_or(u64::MAX, |reducer| reducer.capacity);
        let mut template = Some(Dispatch {
            shader,
            bindings,
            params,
            groups: [1; 3],
            cost: 0,
        });
        let mut previous = 0;
        space.for_each_block(planner.target, part, most, |block| {
            if planner.plan.dispatches.len() >= limits::DISPATCHES {
                let [x, y, z] = space.extent;
                return Err(Error::NdRange(format!(
                    "kernel `{}`: a range of {x} x {y} x {z} (x, y, z) needs more dispatches than the limit of {}",
                    kernel.name,
                    limits::DISPATCHES
                )));
            }
            if let Some(reducer) = &mut self.reducer {
                reducer.expect(planner, job, block.count())?;
            }
            let dispatches = &mut planner.plan.dispatches;
            dispatches.push(template.take().unwrap_or_else(|| dispatches[previous].clone()));
            previous = dispatches.len() - 1;
            let dispatch = &mut dispatches[previous];
            dispatch.groups = block.groups;
            dispatch.cost = block.count().saturating_mul(group_cost).saturating_add(looped);
            let params = &mut dispatch.params[..];
            for axis in 0..3 {
                params[word::ORIGIN as usize + axis] = block.origin[axis];
                params[word::LAST as usize + axis] = space.extent[axis] - 1 - block.origin[axis] * space.workgroup_size[axis];
            }
            params[word::FOLD as usize] = if block.is_folded { block.groups[0] } else { 0 };
            Ok(())
        })?;
        write_backs.plan(planner)
    }

    #[inline]
    fn bind(&self, planner: &Planner<'_>, mut regions: &[Region<'_>]) -> Result<Bound, Error> {
        let kernel = self.job.kernel;
        let mut bound = Bound {
            forms: SmallVec::new(),
            bindings: SmallVec::new(),
            params: smallvec![0; word::GROUPS as usize],
        };
        let Bound {
            forms,
            bindings,
            params,
        } = &mut bound;
        if kernel.reads_num_workgroups {
            params.extend_from_slice(&self.space.groups);
        }
        if let Some(reducer) = &self.reducer {
            params.extend(reducer.identities());
        }
        for (parameter, argument) in kernel.parameters.iter().zip(self.arguments) {
            let count = regions
                .iter()
                .take_while(|region| region.parameter.variable == parameter.variable)
                .count();
            let own;
            (own, regions) = regions.split_at(count);
            forms.push(match (own, argument) {
                ([], Argument::Value { bytes, .. }) if parameter.used => {
                    params.extend(words(&bytes[..parameter.layout.size as usize]));
                    Form::Value
                }
                ([], _) => Form::Unused,
                ([region @ Region { piece: None, .. }], _) => {
                    let window = window_of(planner, kernel, region)?;
                    bindings.push(window.binding);
                    params.push(region.count as u32);
                    params.push(window.offset);
                    push_pitches(params, region);
                    Form::Whole {
                        pitches: region.runs.axes.len() as u8,
                    }
                }
                (pieces, _) => {
                    params.extend(pieces[0].piece.map(|(_, length)| length as u32));
                    for region in pieces {
                        let window = window_of(planner, kernel, region)?;
                        let first = region.piece.map_or(0, |(first, _)| first);
                        bindings.push(window.binding);
                        params.extend([first as u32, region.count as u32, window.offset]);
                    }
                    Form::Pieces { count: count as u8 }
                }
            });
        }
        if let Some(reducer) = &self.reducer {
            bindings.push(reducer.totals);
        }
        while params.len() % 4 != 0 {
            params.push(0);
        }
        if params.len() > MAX_PARAMS {
            return Err(Error::KernelArgument(format!(
                "the values of kernel `{}` take {} bytes, past the limit of {}; gather them in a struct",
                kernel.name,
                4 * params.len(),
                4 * MAX_PARAMS
            )));
        }
        Ok(bound)
    }
}

/// For each axis, the elements in one step along it, and how much further that step goes than
/// the inner axes alone would take it.
fn push_pitches(params: &mut SmallVec<[u32; 16]>, region: &Region<'_>) {
    let stride = region.parameter.stride as i64;
    let mut bytes = region.runs.run as i64;
    let mut continued = bytes;
    for axis in &region.runs.axes {
        params.extend(
            [bytes / stride, (axis.pitch - continued) / stride].map(|elements| elements as u32),
        );
        bytes *= axis.count as i64;
        continued = axis.pitch * axis.count as i64;
    }
}
