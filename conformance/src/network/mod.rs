//! The layers of `wycl::nn`, against their definitions in `f64`.

mod convolutions;
mod functions;
mod interface;
mod lines;
mod lookups;
mod values;
mod windows;

use wycl::{Backend, DType, Device};

use crate::support::Outcome;
use crate::tensor::{compiles_slowly, running_kernels};
use values::Place;

/// Runs `check` on `f32` in both layouts. The CPU device also runs its kernels in checking mode.
fn in_both_layouts(device: &Device, check: impl Fn(&Place) -> Outcome) -> Outcome {
    // The scrambled layout needs the same layers and more copies, each a kernel to compile.
    check(&Place::new(device, DType::F32, false))?;
    if compiles_slowly(device) {
        return Ok(());
    }
    check(&Place::new(device, DType::F32, true))?;
    if device.backend() == Backend::Host {
        check(&Place::new(
            &running_kernels(device).build(),
            DType::F32,
            true,
        ))?;
    }
    Ok(())
}

/// Runs `check` on the other float types, but not on a driver that compiles slowly.
fn in_other_types(device: &Device, check: impl Fn(&Place) -> Outcome) -> Outcome {
    for dtype in [DType::F16, DType::BF16, DType::F64] {
        if device.supports(dtype) && !compiles_slowly(device) {
            check(&Place::new(device, dtype, true))?;
        }
    }
    if device.backend() == Backend::Host {
        check(&Place::new(
            &running_kernels(device).build(),
            DType::F16,
            false,
        ))?;
    }
    Ok(())
}

/// Runs `check` with bindings of 4 KiB and allocations of 16 KiB.
fn in_small_bindings(device: &Device, check: impl Fn(&Place) -> Outcome) -> Outcome {
    let small = running_kernels(device)
        .limits("binding=4K,allocation=16K")?
        .build();
    check(&Place::new(&small, DType::F32, false))?;
    check(&Place::new(&small, DType::F32, true))
}
