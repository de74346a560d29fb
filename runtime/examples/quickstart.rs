//! Records fill, copy, scan, matmul and a WGSL kernel in a graph, replays it, and reads the result
//! while the graph is alive and in flight.

use std::io::Write;
use std::time::Instant;

use wycl::{Buffer, DType, Device, Kernel, Queue, Scan, ScanOp, Tensor};

const N: usize = 256;
const REPLAYS: usize = 100;

// No bounds check is needed: wycl ends the invocations beyond the range of the launch.
const ACCUMULATE: &str = "
    @group(0) @binding(0) var<storage, read> term: array<f32>;
    @group(0) @binding(1) var<storage, read_write> total: array<f32>;
    @group(0) @binding(2) var<uniform> scale: f32;

    @compute @workgroup_size(256)
    fn accumulate(@builtin(global_invocation_id) id: vec3u) {
        total[id.x] += scale * term[id.x];
    }";

/// Unlike `println!`, it does not panic when the reader has left, as `head` does.
fn report(label: &str, value: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{label:10} {value}");
}

fn main() -> wycl::Result<()> {
    let start = Instant::now();
    let device = Device::select_default()?;
    let queue = Queue::new(&device)?;
    report("device", &device);
    report("open", format!("{:.2?}", start.elapsed()));

    let values: Vec<f32> = (0..N * N).map(|i| (i * i % 7) as f32 - 2.0).collect();
    let input = Buffer::with_data([N, N], &values)?;
    let total = Buffer::<f32>::new([N, N])?;
    let accumulate = Kernel::new(ACCUMULATE)?;

    let start = Instant::now();
    let graph = queue.record(|| {
        let ones = Tensor::zeros(&queue, DType::F32, &[N, N])?;
        ones.fill(1.0)?;
        let ramp = ones.scan(Scan::inclusive(ScanOp::Sum).axis(0))?;
        let transposed = Tensor::from_buffer(&queue, &input)?.transpose()?.copy()?;
        let product = transposed.matmul(&ramp)?;
        queue.parallel_for(
            N * N,
            &accumulate,
            (product.read(), total.read_write(), 0.5f32),
        )?;
        Ok(())
    })?;
    let time = start.elapsed();
    report("record", format!("{time:.2?} (compiles the kernels)"));

    let start = Instant::now();
    queue.replay(&graph)?.wait()?;
    let time = start.elapsed();
    report("first run", format!("{time:.2?} (allocates and uploads)"));

    let start = Instant::now();
    for _ in 1..REPLAYS {
        queue.replay(&graph)?;
    }
    // The replays are still running. The host accessor blocks until their writes are done.
    let result = total.host_read()?;
    let time = start.elapsed() / (REPLAYS - 1) as u32;
    report("replay", format!("{time:.2?} each, with the final read"));

    // All values are small integers and halves, so the comparison can be exact.
    for (row, found) in result.chunks(N).enumerate() {
        let product: f32 = (0..N).map(|k| values[k * N + row] * (k + 1) as f32).sum();
        let expected = REPLAYS as f32 * 0.5 * product;
        assert!(
            found.iter().all(|&value| value == expected),
            "row {row} is not {expected}"
        );
    }
    report("result", "matches the host");
    Ok(())
}
