//! Checking arguments against a kernel's variables.

use naga::AddressSpace;
use smallvec::SmallVec;
use wycl_shaders::Planner;

use super::region::Region;
use super::runs::Runs;
use super::{Job, staging};
use crate::check::Kernel;
use crate::parameter::{Parameter, Shape};
use crate::program::Role;
use crate::{Argument, Error, limits};

/// A larger value goes through a buffer. In the params it would be copied whole to be indexed.
const INLINE_VALUE_BYTES: u64 = 256;

pub(super) type Regions<'a> = SmallVec<[Region<'a>; 4]>;

/// Whether a value for this variable travels in the params.
pub(super) fn takes_inline_value(parameter: &Parameter) -> bool {
    !matches!(parameter.space, AddressSpace::Storage { .. })
        && parameter.layout.size <= INLINE_VALUE_BYTES
}

/// Checks every argument, and adds a region for each that needs a binding, in order.
#[inline]
pub(super) fn check<'a>(
    planner: &mut Planner<'_>,
    job: &Job<'a>,
    arguments: &[Argument],
    regions: &mut Regions<'a>,
) -> Result<(), Error> {
    let kernel = job.kernel;
    if arguments.len() != kernel.parameters.len() {
        return Err(wrong_count(kernel, arguments.len()));
    }
    for (position, (parameter, argument)) in kernel.parameters.iter().zip(arguments).enumerate() {
        let refuse = |why: String| {
            let (Argument::Buffer { element, .. } | Argument::Value { element, .. }) = argument;
            let kind = match argument {
                Argument::Buffer { .. } => "an accessor of",
                Argument::Value { .. } => "a value of type",
            };
            Error::KernelArgument(format!(
                "argument {position} of kernel `{}`, {kind} `{}`, does not fit `{}`: {why}",
                kernel.name, element.name, parameter.name
            ))
        };
        let (runs, count) = match argument {
            Argument::Buffer {
                view,
                element,
                writable,
            } => {
                if parameter.space == AddressSpace::Immediate {
                    return Err(refuse("a `var<immediate>` takes a value".into()));
                }
                if parameter.written && !writable {
                    return Err(refuse(
                        "the kernel writes it, but the accessor is read-only".into(),
                    ));
                }
                let mut runs = Runs::new(view);
                let count = parameter
                    .count_elements(element, runs.bytes())
                    .map_err(refuse)?;
                if count > u32::MAX.into() {
                    let most = u32::MAX;
                    return Err(refuse(format!(
                        "it has {count} elements, past the limit of {most} for 32-bit indices"
                    )));
                }
                if parameter.shape == Shape::Fixed && runs.run >= parameter.layout.size {
                    runs = Runs::contiguous(runs.memory, runs.offset, parameter.layout.size);
                }
                (runs, count)
            }
            Argument::Value { bytes, element } => {
                if let AddressSpace::Storage { .. } = parameter.space {
                    return Err(refuse("a `var<storage>` takes an accessor; declare it `var<uniform>` to pass a value".into()));
                }
                parameter.layout.check_value(element).map_err(refuse)?;
                if bytes.len() as u64 != element.size {
                    return Err(refuse(format!(
                        "it has {} bytes, not {}",
                        bytes.len(),
                        element.size
                    )));
                }
                if takes_inline_value(parameter) || !parameter.used {
                    continue;
                }
                if element.size > limits::VALUE_BYTES {
                    let (size, most) = (element.size, limits::VALUE_BYTES);
                    return Err(refuse(format!(
                        "it has {size} bytes, past the limit of {most} for a value; pass a buffer"
                    )));
                }
                let memory = staging::upload(planner, &job.shader(Role::Upload)?, bytes);
                (Runs::contiguous(memory, 0, element.size), 1)
            }
        };
        if parameter.used {
            regions.push(Region::new(planner, parameter, runs, count));
        }
    }
    Ok(())
}

#[cold]
fn wrong_count(kernel: &Kernel, given: usize) -> Error {
    let names: Vec<_> = kernel
        .parameters
        .iter()
        .map(|parameter| format!("`{}`", parameter.name))
        .collect();
    let wanted = match names.len() {
        0 => "no arguments".to_owned(),
        1 => format!("1 argument ({})", names[0]),
        count => format!("{count} arguments ({})", names.join(", ")),
    };
    Error::KernelArgument(format!(
        "kernel `{}` takes {wanted}, but the launch has {given}",
        kernel.name
    ))
}
