//! Fill, copy, scan and matmul on tensors.

mod copies;
mod field;
mod interface;
mod layout;
pub(crate) mod matrix_units;
mod numbers;
mod products;
mod random;
mod reference;
mod scans;

use wycl::testing::LogicalDevice;
use wycl::{Aspect, Backend, DType, Device, ScanOp};

use reference::Operation;

const SCAN_OPS: [ScanOp; 4] = [ScanOp::Sum, ScanOp::Product, ScanOp::Min, ScanOp::Max];

/// Whether it is a driver that runs on the CPU, where each new kernel takes a tenth of a second.
pub(crate) fn compiles_slowly(device: &Device) -> bool {
    !device.device_type().is_gpu() && device.backend() != Backend::Host
}

/// A twin that runs the WGSL kernels, which the CPU device does only in its checking mode.
pub(crate) fn running_kernels(device: &Device) -> LogicalDevice {
    LogicalDevice::like(device).check(true)
}

/// Whether the device has the aspect that the operation needs, if any.
fn supports(device: &Device, dtype: DType, operation: Operation) -> bool {
    let adds_or_multiplies = matches!(
        operation,
        Operation::Scan {
            op: ScanOp::Sum | ScanOp::Product,
            ..
        }
    );
    match (dtype, operation) {
        (DType::I64 | DType::U64, Operation::Matmul) => device.has(Aspect::Int64),
        (DType::F64, Operation::Matmul) => device.has(Aspect::Fp64),
        (DType::F64, _) if adds_or_multiplies => device.has(Aspect::Fp64),
        _ => true,
    }
}
