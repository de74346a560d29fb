//! Accessors in command groups.

use wycl::testing::{LogicalDevice, counters};
use wycl::{Buffer, Device, ErrorCode, Kernel, Queue, Status, UserEvent};

use super::ker::INCREMENT;
use crate::support::{Outcome, assert_error, limited, twin};

crate::cases!(
    acc_01_write_keeps_what_it_leaves_alone,
    acc_02_no_init_brings_nothing_in_and_keeps_the_rest,
    acc_03_a_range_is_indexed_from_its_own_start,
    acc_03_packed_bytes_start_and_end_anywhere,
    acc_03_any_type_starts_at_any_element,
    acc_04_an_untouched_accessor_still_orders,
    acc_05_one_command_mixes_modes_on_one_buffer,
    acc_05_no_init_yields_to_an_accessor_that_keeps,
    acc_06_stray_accesses_change_nothing_outside,
    acc_06_neighbours_in_one_binding_stay_apart,
);

/// Sets each element to its index, plus a thousand times the length.
const NUMBER: &str = "
    @group(0) @binding(0) var<storage, read_write> out: array<u32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) { out[id.x] = id.x + 1000 * arrayLength(&out); }";

const ADD: &str = "
    @group(0) @binding(0) var<storage> x: array<u32>;
    @group(0) @binding(1) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = x[id.x] + 0x01010101; }";

/// The positions in a buffer of `dims` of a box of it, in row-major order.
fn positions(dims: [usize; 3], offset: [usize; 3], extent: [usize; 3]) -> Vec<usize> {
    (0..3).fold(vec![0], |outer, axis| {
        let along = |outer| {
            (offset[axis]..offset[axis] + extent[axis]).map(move |index| outer * dims[axis] + index)
        };
        outer.into_iter().flat_map(along).collect()
    })
}

fn acc_01_write_keeps_what_it_leaves_alone(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let data = Buffer::from_slice(&[7u32; 5])?;
    queue.parallel_for(2, &Kernel::new(NUMBER)?, data.write())?;
    queue.parallel_for(3, &Kernel::new(INCREMENT)?, data.read_write())?;
    let copy = Buffer::from_slice(&[3u32; 5])?;
    queue.parallel_for(4, &Kernel::new(ADD)?, (data.read(), copy.write()))?;
    assert_eq!(data.to_vec()?, [5001, 5002, 8, 7, 7]);
    assert_eq!(copy.to_vec()?[2..], [0x0101_0109, 0x0101_0108, 3]);
    Ok(())
}

fn acc_02_no_init_brings_nothing_in_and_keeps_the_rest(device: &Device) -> Outcome {
    let device = twin(device);
    let data = Buffer::from_slice(&[7u32; 4096])?;
    Queue::new(&device)?
        .parallel_for(
            4000,
            &Kernel::new(NUMBER)?,
            data.write().range(3, 4000)?.no_init()?,
        )?
        .wait()?;
    assert_eq!(counters(&device)?.uploaded_bytes, 0);
    let expected = [7; 3]
        .into_iter()
        .chain(4_000_000..4_004_000)
        .chain([7; 93]);
    assert!(data.to_vec()?.into_iter().eq(expected));
    assert_error(data.read().no_init(), ErrorCode::Invalid, &["no_init"]);
    Ok(())
}

fn acc_03_a_range_is_indexed_from_its_own_start(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (kernel, dims) = (Kernel::new(NUMBER)?, [4, 9, 37]);
    for (offset, extent) in [
        ([0, 0, 1], [1, 1, 1]),
        ([0, 1, 28], [1, 1, 9]),
        ([1, 0, 0], [2, 9, 37]),
        ([3, 2, 5], [1, 7, 31]),
        ([0, 4, 36], [4, 1, 1]),
        ([1, 2, 0], [3, 3, 37]),
        ([1, 1, 3], [3, 7, 11]),
        ([4, 9, 37], [0, 0, 0]),
    ] {
        let mut expected = vec![7u32; dims.iter().product()];
        let data = Buffer::with_data(dims, &expected)?;
        let positions = positions(dims, offset, extent);
        queue.parallel_for(
            positions.len() + 70,
            &kernel,
            data.write().range(offset, extent)?,
        )?;
        for (index, &position) in positions.iter().enumerate() {
            expected[position] = (index + 1000 * positions.len()) as u32;
        }
        assert_eq!(data.to_vec()?, expected, "{extent:?} from {offset:?}");
    }
    let data = Buffer::<u32>::new([3, 4])?;
    for (offset, extent) in [
        ([0, 1], [3, 4]),
        ([3, 0], [1, 1]),
        ([usize::MAX, 0], [2, 1]),
    ] {
        assert_error(
            data.read().range(offset, extent),
            ErrorCode::Invalid,
            &["[3, 4]"],
        );
    }
    Ok(())
}

fn acc_03_packed_bytes_start_and_end_anywhere(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (kernel, dims) = (Kernel::new(ADD)?, [1, 5, 11]);
    let source: Vec<u8> = (0..55).collect();
    let x = Buffer::with_data(dims, &source)?;
    for (offset, extent) in [
        ([0, 0, 0], [1, 5, 11]),
        ([0, 0, 0], [1, 1, 1]),
        ([0, 0, 1], [1, 1, 2]),
        ([0, 0, 4], [1, 1, 7]),
        ([0, 4, 0], [1, 1, 11]),
        ([0, 1, 2], [1, 3, 5]),
    ] {
        let mut expected = vec![200u8; 55];
        let y = Buffer::with_data(dims, &expected)?;
        queue.parallel_for(
            20,
            &kernel,
            (
                x.read().range(offset, extent)?,
                y.write().range(offset, extent)?,
            ),
        )?;
        positions(dims, offset, extent)
            .into_iter()
            .for_each(|at| expected[at] = source[at] + 1);
        assert_eq!(y.to_vec()?, expected, "{extent:?} from {offset:?}");
    }
    Ok(())
}

fn acc_03_any_type_starts_at_any_element(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(
        "struct Pair { a: u32, b: array<u32, 2> }
        struct List { first: u32, items: array<u32> }
        @group(0) @binding(0) var<storage, read_write> quads: array<vec4u>;
        @group(0) @binding(1) var<storage, read_write> pairs: array<Pair>;
        @group(0) @binding(2) var<storage, read_write> list: List;
        @group(0) @binding(3) var<storage, read_write> fixed: array<u32, 5>;
        @group(0) @binding(4) var<storage, read_write> triple: vec3u;
        @compute @workgroup_size(1) fn main() {
            quads[arrayLength(&quads) - 1] += vec4(1000u);
            pairs[arrayLength(&pairs) - 1].b[1] += 2000;
            list.items[arrayLength(&list.items) - 1] = list.first;
            fixed[4] += 3000;
            triple += vec3(4000u);
        }",
    )?;
    for start in [0, 1, 4, 64, 67] {
        let mut expected: Vec<u32> = (0..400).collect();
        let data = Buffer::from_slice(&expected)?;
        let part = |offset: usize, len| data.read_write().range(start + offset, len);
        queue.single_task(
            &kernel,
            (
                part(0, 8)?,
                part(9, 6)?,
                part(64, 4)?,
                part(128, 7)?,
                part(192, 3)?,
            ),
        )?;
        let changed = &mut expected[start..];
        changed[67] = changed[64];
        for (range, added) in [
            (4..8, 1000),
            (14..15, 2000),
            (132..133, 3000),
            (192..195, 4000),
        ] {
            changed[range].iter_mut().for_each(|word| *word += added);
        }
        assert_eq!(data.to_vec()?, expected, "from {start}");
    }
    Ok(())
}

fn acc_04_an_untouched_accessor_still_orders(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let idle = Kernel::new(
        "@group(0) @binding(0) var<storage> unused: array<u32>; @compute @workgroup_size(1) fn main() {}",
    )?;
    let (gate, data, other) = (
        UserEvent::new(),
        Buffer::<u32>::new(4)?,
        Buffer::<u32>::new(4)?,
    );
    let held = queue.submit(|group| {
        group.depends_on(gate.event());
        group.fill(data.write(), 1)
    })?;
    let bound = queue.single_task(&idle, data.read())?;
    let required = queue.submit(|group| {
        group.require(data.read());
        group.fill(other.write(), 2)
    })?;
    let _unbound = data.read_write();
    queue
        .single_task(&idle, data.read_write().range(2, 0)?)?
        .wait()?;
    for event in [&bound, &required] {
        assert_eq!(
            (event.status(), event.wait_list()),
            (Status::Submitted, vec![held.clone()])
        );
    }
    gate.signal();
    Ok(queue.wait()?)
}

fn acc_05_one_command_mixes_modes_on_one_buffer(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(ADD)?;
    for (from, to, len) in [(0, 8, 8), (4, 4, 8), (1, 6, 5), (3, 3, 9), (0, 0, 7)] {
        let mut expected: Vec<u8> = (0..20).collect();
        let data = Buffer::from_slice(&expected)?;
        queue.parallel_for(
            3,
            &kernel,
            (
                data.read().range(from, len)?,
                data.write().range(to, len)?.no_init()?,
            ),
        )?;
        (0..len).for_each(|index| expected[to + index] = (from + index + 1) as u8);
        assert_eq!(data.to_vec()?, expected, "{len} bytes from {from} to {to}");
    }

    // Side by side, so that their rows interleave.
    let data = Buffer::from_slice(&(0..21).collect::<Vec<u8>>())?.reinterpret::<u8>([3, 7])?;
    queue.parallel_for(
        3,
        &kernel,
        (
            data.read().range([0, 0], [3, 3])?,
            data.write().range([0, 3], [3, 3])?,
        ),
    )?;
    let expected = (0..21u8).map(|at| {
        if (3..6).contains(&(at % 7)) {
            at - 2
        } else {
            at
        }
    });
    assert!(data.to_vec()?.into_iter().eq(expected));
    Ok(())
}

fn acc_05_no_init_yields_to_an_accessor_that_keeps(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let data = Buffer::from_slice(&[1u32, 2, 3, 4, 5, 6])?;
    let (kept, discarded) = (
        data.read().range(2, 4)?,
        data.write().range(0, 5)?.no_init()?,
    );
    queue.parallel_for(2, &Kernel::new(ADD)?, (kept, discarded))?;
    assert_eq!(data.to_vec()?, [0x0101_0104, 0x0101_0105, 3, 4, 5, 6]);
    Ok(())
}

fn acc_06_stray_accesses_change_nothing_outside(device: &Device) -> Outcome {
    let kernel = Kernel::new(
        "struct Cell { lanes: vec2u, count: atomic<u32>, rest: array<u32, 1> }
        @group(0) @binding(0) var<storage> indices: array<i32>;
        @group(0) @binding(1) var<storage, read_write> words: array<u32>;
        @group(0) @binding(2) var<storage, read_write> cells: array<Cell>;
        @group(0) @binding(3) var<storage, read_write> fixed: array<u32, 4>;
        @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
            let i = indices[id.x];
            words[i] = words[i] + u32(indices[i]) + 1;
            fixed[i] = 1;
            cells[i].lanes = vec2(atomicAdd(&cells[i].count, 1u));
            cells[0].lanes[i] = 1;
            cells[0].rest[i] = 1;
            while !atomicCompareExchangeWeak(&cells[i].count, 1u, 2u).exchanged {}
        }",
    )?;
    let indices = Buffer::from_slice(&[
        4,
        5,
        8,
        64,
        -1,
        -2,
        -4,
        -5,
        -12,
        1 << 28,
        1 << 30,
        i32::MAX,
        i32::MIN,
    ])?;
    let queue = Queue::new(&LogicalDevice::like(device).check(false).build())?;
    for extent in [[1, 4], [2, 2], [0, 0]] {
        let data = Buffer::with_data([12, 16], &[7u32; 192])?;
        // With the whole buffer on the device, a stray write would be read back.
        queue.fill(data.write(), 9)?;
        let cells = data.reinterpret::<[u32; 4]>([12, 4])?;
        let words = data.read_write().range([1, 5], extent)?;
        let cells = cells
            .read_write()
            .range([5, 1], [extent[0], extent[1] / 2])?;
        queue.parallel_for(
            indices.len(),
            &kernel,
            (
                indices.read(),
                words,
                cells,
                data.write().range([9, 4], [1, 4])?,
            ),
        )?;
        assert_eq!(data.to_vec()?, [9; 192], "{extent:?}");
    }
    Ok(())
}

/// A GPU binds far more than the accessor, so that nearby ranges share a bind group.
fn acc_06_neighbours_in_one_binding_stay_apart(device: &Device) -> Outcome {
    const LEN: usize = 3000;
    let kernel = Kernel::new(
        "@group(0) @binding(0) var<storage, read_write> items: array<array<u32, 3>>;
        @compute @workgroup_size(16) fn main(@builtin(local_invocation_index) lane: u32) {
            items[i32(lane) - 4][2] += lane + 100 * arrayLength(&items);
        }",
    )?;
    // One binding, overlapping ones, several allocations, and a range that is spread over bindings.
    for (limits, len) in [
        ("", 5),
        ("binding=4K", 5),
        ("binding=4K,allocation=8K", 5),
        ("binding=4K", 400),
    ] {
        let unchecked = LogicalDevice::like(&limited(device, limits)?).check(false);
        let queue = Queue::new(&unchecked.build())?;
        let words = Buffer::<u32>::new(3 * LEN + 1)?;
        queue.fill(words.write(), 9)?;
        // No element starts where the buffer does.
        let items = words.sub_buffer(1, 3 * LEN)?.reinterpret::<[u32; 3]>(LEN)?;
        let mut expected = vec![9; words.len()];
        for start in (0..=LEN - len).step_by(len + 12) {
            queue.parallel_for(16, &kernel, items.read_write().range(start, len)?)?;
            for index in 0..len.min(12) {
                expected[3 * (start + index) + 3] += (index + 4 + 100 * len) as u32;
            }
        }
        assert!(words.to_vec()? == expected, "{len} items with {limits:?}");
    }
    Ok(())
}
