//! Inputs that the device makes and the host can make again, and the check of a result.

use wycl::{DType, Kernel, Number, Queue, Tensor};

use crate::Result;

/// A pass of the generator and of the check covers this many elements.
const CHUNK: usize = 1 << 24;

const GENERATOR: &str = "
    @group(0) @binding(0) var<storage, read_write> out: array<ELEMENT>;
    @group(0) @binding(1) var<uniform> first: u32;

    @compute @workgroup_size(256)
    fn generate(@builtin(global_invocation_id) id: vec3u) {
        var h = (first + id.x) * 0x9e3779b1u;
        h = (h ^ (h >> 15u)) * 0x85ebca77u;
        h ^= h >> 13u;
        out[id.x] = ELEMENT(VALUE);
    }";

fn hash(index: usize) -> u32 {
    let h = (index as u32).wrapping_mul(0x9e37_79b1);
    let h = (h ^ (h >> 15)).wrapping_mul(0x85eb_ca77);
    h ^ (h >> 13)
}

/// Element `index` of [`integers`].
pub fn integer(index: usize) -> i32 {
    (hash(index) % 201) as i32 - 100
}

/// Element `index` of [`fractions`].
pub fn fraction(index: usize) -> f32 {
    (hash(index) >> 8) as f32 / 16_777_216.0 - 0.5
}

fn generate(queue: &Queue, dtype: DType, len: usize, value: &str) -> Result<Tensor> {
    let kernel = Kernel::new(
        &GENERATOR
            .replace("ELEMENT", dtype.name())
            .replace("VALUE", value),
    )?;
    let tensor = Tensor::zeros(queue, dtype, &[len])?;
    for start in (0..len).step_by(CHUNK) {
        let part = tensor.slice(0, start..len.min(start + CHUNK))?;
        queue.parallel_for(part.len(), &kernel, (part.read_write()?, start as u32))?;
    }
    Ok(tensor)
}

/// Whole numbers from -100 to 100. Their running sums stay exact in `f32`.
pub fn integers(queue: &Queue, dtype: DType, len: usize) -> Result<Tensor> {
    generate(queue, dtype, len, "i32(h % 201u) - 100")
}

/// Floats from -0.5 to 0.5, with all bits of the mantissa in use.
pub fn fractions(queue: &Queue, len: usize) -> Result<Tensor> {
    generate(queue, DType::F32, len, "f32(h >> 8u) / 16777216.0 - 0.5")
}

/// Compares every element with `expected`, which is called with each index in turn.
pub fn check<T: Number + PartialEq>(
    result: &Tensor,
    mut expected: impl FnMut(usize) -> T,
) -> Result<()> {
    let flat = result.reshape(&[result.len()])?;
    for start in (0..flat.len()).step_by(CHUNK) {
        let found = flat
            .slice(0, start..flat.len().min(start + CHUNK))?
            .to_vec::<T>()?;
        for (index, found) in (start..).zip(found) {
            let expected = expected(index);
            if found != expected {
                return Err(format!("element {index} is {found:?}, not {expected:?}").into());
            }
        }
    }
    Ok(())
}
