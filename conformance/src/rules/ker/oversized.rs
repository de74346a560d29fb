//! Kernels on buffers above the binding and allocation limits.

use wycl::{Buffer, Device, ErrorCode, Kernel, Queue, Result};

use super::{INCREMENT, noise};
use crate::support::{Outcome, assert_error, limited};

crate::cases!(
    ker_10_a_range_may_lie_anywhere,
    ker_10_spare_bindings_hold_a_long_range,
    ker_10_an_elementwise_kernel_takes_any_length,
    ker_10_atomics_and_headers_work_across_bindings,
);

const LIMITS: &str = "binding=4K,allocation=8K,bindings=8";

/// Its elements of 12 bytes line up with neither bindings nor allocations.
const MIX: &str = "
    override reverse = false;
    @group(0) @binding(0) var<uniform> columns: u32;
    @group(0) @binding(1) var<storage> x: array<u32>;
    @group(0) @binding(2) var<storage, read_write> y: array<array<u32, 3>>;
    @compute @workgroup_size(16, 2)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        let i = id.y * columns + id.x;
        y[i] = array(y[i][0] + x[select(i, arrayLength(&x) - 1 - i, reverse)], i, arrayLength(&y));
    }";

/// Runs `MIX` on `range` of two buffers, from their element `start`.
fn check_mix(
    queue: &Queue,
    kernel: &Kernel,
    reverse: bool,
    start: usize,
    [rows, columns]: [usize; 2],
) -> Result<()> {
    let len = rows * columns;
    let x: Vec<u32> = noise(start + len + 700).collect();
    let words = Buffer::from_slice(&vec![9u32; 3 * x.len()])?;
    let y = words.reinterpret::<[u32; 3]>(x.len())?;
    let arguments = (
        columns as u32,
        Buffer::from_slice(&x)?.read().range(start, len)?,
        y.read_write().range(start, len)?,
    );
    queue.parallel_for(
        [rows, columns],
        &kernel.with_constant("reverse", reverse)?,
        arguments,
    )?;
    for (index, actual) in y.to_vec()?.into_iter().enumerate() {
        let expected = match index.checked_sub(start).filter(|&i| i < len) {
            Some(i) => [
                x[start + if reverse { len - 1 - i } else { i }].wrapping_add(9),
                i as u32,
                len as u32,
            ],
            None => [9; 3],
        };
        assert_eq!(
            actual, expected,
            "element {index}, with {rows} x {columns} from {start}"
        );
    }
    Ok(())
}

fn ker_10_a_range_may_lie_anywhere(device: &Device) -> Outcome {
    let (queue, kernel) = (Queue::new(&limited(device, LIMITS)?)?, Kernel::new(MIX)?);
    for (start, len) in [
        (0, 341),
        (1, 341),
        (300, 50),
        (341, 1),
        (342, 3),
        (1000, 30),
        (5000, 200),
    ] {
        check_mix(&queue, &kernel, true, start, [1, len])?;
    }
    Ok(())
}

fn ker_10_spare_bindings_hold_a_long_range(device: &Device) -> Outcome {
    let (queue, kernel) = (Queue::new(&limited(device, LIMITS)?)?, Kernel::new(MIX)?);
    check_mix(&queue, &kernel, true, 0, [1, 342])?;
    check_mix(&queue, &kernel, true, 777, [11, 100])?;
    assert_error(
        check_mix(&queue, &kernel, true, 0, [1, 3000]),
        ErrorCode::KernelArgument,
        &["4096"],
    );
    Ok(())
}

fn ker_10_an_elementwise_kernel_takes_any_length(device: &Device) -> Outcome {
    let (queue, kernel) = (
        Queue::new(&limited(device, LIMITS)?)?,
        Kernel::new(MIX)?.elementwise(),
    );
    for (start, range) in [(0, [1, 9000]), (333, [1, 9001]), (5, [201, 37])] {
        check_mix(&queue, &kernel, false, start, range)?;
    }

    let tiles = Buffer::<u32>::new([120, 100])?;
    queue.parallel_for(
        110 * 90,
        &Kernel::new(INCREMENT)?.elementwise(),
        tiles.read_write().range([5, 3], [110, 90])?,
    )?;
    let inside =
        |index: usize| (5..115).contains(&(index / 100)) && (3..93).contains(&(index % 100));
    assert!(
        tiles
            .to_vec()?
            .into_iter()
            .eq((0..12000).map(|index| u32::from(inside(index))))
    );
    Ok(())
}

fn ker_10_atomics_and_headers_work_across_bindings(device: &Device) -> Outcome {
    let kernel = Kernel::new(
        "struct List { len: atomic<u32>, items: array<atomic<u32>> }
        @group(0) @binding(0) var<storage, read_write> list: List;
        @compute @workgroup_size(64) fn main() {
            let slot = atomicAdd(&list.len, 1u);
            atomicAdd(&list.items[slot], atomicAdd(&list.items[slot], 5u) + slot);
        }",
    )?;
    let words = Buffer::from_slice(&[1u32; 3020])?;
    Queue::new(&limited(device, LIMITS)?)?.parallel_for(
        3100,
        &kernel,
        words.read_write().range(9, 3001)?,
    )?;
    let items = (0..3000).map(|slot| if slot == 0 { 1 } else { 7 + slot });
    assert!(
        words.to_vec()?.into_iter().eq([1; 9]
            .into_iter()
            .chain([3101])
            .chain(items)
            .chain([1; 10]))
    );
    Ok(())
}
