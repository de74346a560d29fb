//! Users' kernels.

mod interface;
mod launches;
mod oversized;
mod reductions;

/// Adds one to each element in the range.
pub(super) const INCREMENT: &str = "
    @group(0) @binding(0) var<storage, read_write> data: array<u32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) { data[id.x] += 1; }";

/// The same random words at each call.
fn noise(len: usize) -> impl Iterator<Item = u32> {
    let mut random = fastrand::Rng::with_seed(9);
    (0..len).map(move |_| random.u32(..))
}
