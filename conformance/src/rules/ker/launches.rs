//! Ranges, work-groups, local memory and subgroups.

use wycl::{
    Aspect, Buffer, Device, Dims, ErrorCode, Kernel, NdRange, Queue, Result, Status, UserEvent,
};

use super::INCREMENT;
use crate::support::{Outcome, assert_error, limited, need};

crate::cases!(
    ker_01_each_index_runs_once,
    ker_01_a_short_launch_leaves_the_rest_unchanged,
    ker_01_a_zero_extent_keeps_its_dependencies,
    ker_01_signed_remainder_truncates,
    ker_02_ids_follow_the_groups,
    ker_02_a_wrong_local_size_is_refused,
    ker_03_more_groups_than_a_dispatch_holds,
    ker_03_an_extent_past_32_bits_is_refused,
    ker_04_local_memory_is_zeroed_and_shared_by_a_group,
    ker_04_every_kind_of_local_memory_starts_zeroed,
    ker_04_local_memory_needs_groups_and_room,
    ker_05_collectives_match_the_host,
    ker_05_atomics_lose_no_update,
);

const VISIT: &str = "
    @group(0) @binding(0) var<uniform> extent: vec3u;
    @group(0) @binding(1) var<storage, read_write> visits: array<atomic<u32>>;
    @compute @workgroup_size(8, 3, 2)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        let inside = all(id < extent);
        let index = select(extent.x * extent.y * extent.z, (id.z * extent.y + id.y) * extent.x + id.x, inside);
        atomicAdd(&visits[index], 1u);
    }";

const IDS: &str = "
    override width: u32; override height: u32; override depth: u32;
    struct Ids { global: vec4u, local: vec4u, group: vec4u, groups: vec4u }
    struct Inputs { @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u }
    @group(0) @binding(0) var<storage, read_write> out: array<Ids>;
    @compute @workgroup_size(width, height, depth)
    fn main(
        @builtin(global_invocation_id) id: vec3u,
        @builtin(local_invocation_id) local: vec3u,
        @builtin(local_invocation_index) lane: u32,
        inputs: Inputs,
    ) {
        workgroupBarrier();
        let extent = inputs.groups * vec3(width, height, depth);
        out[(id.z * extent.y + id.y) * extent.x + id.x] =
            Ids(vec4(id, 0), vec4(local, lane), vec4(inputs.group, 0), vec4(inputs.groups, 0));
    }";

/// Checks that a range runs each of its indices once, and no other.
fn check_visits(queue: &Queue, kernel: &Kernel, range: &[usize]) -> Result<()> {
    let count: usize = range.iter().product();
    let mut extent = [1u32; 3];
    extent
        .iter_mut()
        .zip(range.iter().rev())
        .for_each(|(extent, &len)| *extent = len as u32);
    let visits = Buffer::<u32>::new(count + 1)?;
    queue.parallel_for(Dims::new(range)?, kernel, (extent, visits.read_write()))?;
    let wrong = (visits.to_vec()?.into_iter().enumerate())
        .find(|&(index, visits)| visits != u32::from(index < count));
    assert_eq!(wrong, None, "index and visits in {range:?}");
    Ok(())
}

/// Checks every id of every work-item of an `nd_range`.
fn check_ids(queue: &Queue, kernel: &Kernel, global: [usize; 3], local: [usize; 3]) -> Result<()> {
    let out = Buffer::<[[u32; 4]; 4]>::new(global)?;
    queue.parallel_for(NdRange::new(global, local), kernel, out.write())?;
    let xyz = |of_axis: &dyn Fn(usize) -> usize, w: usize| {
        [of_axis(2), of_axis(1), of_axis(0), w].map(|n| n as u32)
    };
    for (index, ids) in out.to_vec()?.into_iter().enumerate() {
        let id = [
            index / global[2] / global[1],
            index / global[2] % global[1],
            index % global[2],
        ];
        let lane = (0..3).fold(0, |lane, axis| lane * local[axis] + id[axis] % local[axis]);
        let expected = [
            xyz(&|axis| id[axis], 0),
            xyz(&|axis| id[axis] % local[axis], lane),
            xyz(&|axis| id[axis] / local[axis], 0),
            xyz(&|axis| global[axis] / local[axis], 0),
        ];
        assert_eq!(
            ids, expected,
            "item {id:?} of {global:?} in groups of {local:?}"
        );
    }
    Ok(())
}

fn ker_01_each_index_runs_once(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(VISIT)?;
    let ranges: [&[usize]; 10] = [
        &[1],
        &[7],
        &[8],
        &[9],
        &[4099],
        &[5, 17],
        &[3, 8],
        &[1, 1, 1],
        &[3, 4, 9],
        &[5, 0, 2],
    ];
    ranges
        .into_iter()
        .try_for_each(|range| check_visits(queue, &kernel, range))?;

    let visits = Buffer::<u32>::new(2)?;
    queue.single_task(&kernel, ([1u32; 3], visits.read_write()))?;
    assert_eq!(visits.to_vec()?, [1, 0]);
    Ok(())
}

fn ker_01_a_short_launch_leaves_the_rest_unchanged(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let data = Buffer::from_slice(&[5u32; 64])?;
    queue.parallel_for(8, &Kernel::new(INCREMENT)?, data.read_write())?;
    assert_eq!(data.to_vec()?, [&[6; 8][..], &[5; 56]].concat());
    Ok(())
}

fn ker_01_a_zero_extent_keeps_its_dependencies(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (gate, data) = (UserEvent::new(), Buffer::from_slice(&[5u32])?);
    let kernel = Kernel::new(INCREMENT)?;
    let empty = queue.submit(|group| {
        group.depends_on(gate.event());
        group.parallel_for(0, &kernel, data.read_write())
    })?;
    assert_eq!(empty.status(), Status::Submitted);
    assert_error(data.read().try_host(), ErrorCode::NotReady, &[]);
    gate.signal();
    empty.wait()?;
    assert_eq!(data.to_vec()?, [5]);
    Ok(())
}

fn ker_01_signed_remainder_truncates(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(
        "@group(0) @binding(0) var<storage, read_write> pairs: array<vec2i>;
        @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {
            let pair = pairs[id.x];
            pairs[id.x] = vec2(pair.x % pair.y, pair.x / pair.y);
        }",
    )?;
    let pairs = Buffer::from_slice(&[[-1, 2], [-7, 3], [7, -3], [-1000, 768]])?;
    queue.parallel_for(4, &kernel, pairs.read_write())?;
    assert_eq!(pairs.to_vec()?, [[-1, 0], [-1, -2], [1, -2], [-232, -1]]);
    Ok(())
}

fn ker_02_ids_follow_the_groups(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(IDS)?;
    check_ids(queue, &kernel, [4, 9, 10], [2, 3, 5])?;
    Ok(check_ids(queue, &kernel, [1, 1, 192], [1, 1, 64])?)
}

fn ker_02_a_wrong_local_size_is_refused(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (fixed, free) = (Kernel::new(INCREMENT)?, Kernel::new(IDS)?);
    let (data, ids) = (Buffer::<u32>::new(128)?, Buffer::<[[u32; 4]; 4]>::new(1)?);
    let launch =
        |global, local| queue.parallel_for(NdRange::new(global, local), &fixed, data.read_write());
    assert_error(launch(100, 64), ErrorCode::NdRange, &["does not divide"]);
    assert_error(launch(128, 32), ErrorCode::NdRange, &["@workgroup_size"]);
    assert_error(launch(128, 0), ErrorCode::NdRange, &["empty"]);
    let most = device.limits().max_work_group_size;
    for local in [[1, most + 1], [2, most / 2 + 1]] {
        assert_error(
            queue.parallel_for(NdRange::new(local, local), &free, ids.write()),
            ErrorCode::NdRange,
            &["limit"],
        );
    }
    assert_eq!(data.to_vec()?, [0; 128]);
    Ok(())
}

fn ker_03_more_groups_than_a_dispatch_holds(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let weak = Queue::new(&limited(device, "workgroups=3")?)?;
    let (visit, ids) = (Kernel::new(VISIT)?, Kernel::new(IDS)?);
    let ranges: [&[usize]; 7] = [
        &[24],
        &[25],
        &[48],
        &[333],
        &[29, 70],
        &[2, 5, 99],
        &[15, 20, 50],
    ];
    ranges
        .into_iter()
        .try_for_each(|range| check_visits(&weak, &visit, range))?;
    for global in [[2, 3, 115], [2, 21, 35], [14, 12, 25]] {
        check_ids(&weak, &ids, global, [2, 3, 5])?;
    }
    for global in [[1, 1, 65537], [1, 65537, 1], [65537, 1, 1]] {
        check_ids(queue, &ids, global, [1; 3])?;
    }
    Ok(())
}

fn ker_03_an_extent_past_32_bits_is_refused(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let data = Buffer::<u32>::new(1)?;
    let launch = queue.parallel_for((1 << 32) + 1, &Kernel::new(INCREMENT)?, data.read_write());
    assert_error(launch, ErrorCode::NdRange, &["32-bit"]);
    Ok(())
}

const ROTATE: &str = "
    override len = 1u;
    var<workgroup> tile: array<u32, len>;
    @group(0) @binding(0) var<storage, read_write> data: array<u32>;
    @compute @workgroup_size(32)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
        tile[len - 1 - lane] += data[id.x];
        workgroupBarrier();
        data[id.x] = tile[len - 1 - (lane + 1) % 32];
    }";

fn ker_04_local_memory_is_zeroed_and_shared_by_a_group(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let values: Vec<u32> = (1..=32 * 40).collect();
    for len in [32, 100] {
        let (kernel, data) = (
            Kernel::new(ROTATE)?.with_constant("len", len)?,
            Buffer::from_slice(&values)?,
        );
        let mut expected = values.clone();
        for _ in 0..2 {
            queue.parallel_for(NdRange::new(values.len(), 32), &kernel, data.read_write())?;
            expected
                .chunks_mut(32)
                .for_each(|group| group.rotate_left(1));
        }
        assert_eq!(data.to_vec()?, expected);
    }
    Ok(())
}

fn ker_04_every_kind_of_local_memory_starts_zeroed(device: &Device) -> Outcome {
    let kernel = Kernel::new(
        "struct Row { counts: array<atomic<u32>, 3>, weight: vec2u }
        var<workgroup> rows: array<array<Row, 5>, 2>;
        var<workgroup> flag: bool;
        @group(0) @binding(0) var<storage, read_write> seen: array<u32>;
        @compute @workgroup_size(4, 2)
        fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
            if lane != 7 { return; }
            var sum = 1 + u32(flag);
            flag = true;
            for (var i = 0u; i < 30; i++) {
                sum += atomicAdd(&rows[i / 15][i / 3 % 5].counts[i % 3], 9u);
                if i % 3 == 0 {
                    sum += rows[i / 15][i / 3 % 5].weight.y;
                    rows[i / 15][i / 3 % 5].weight = vec2(9u);
                }
            }
            seen[group.x] = sum;
        }",
    )?;
    let seen = Buffer::<u32>::new(500)?;
    Queue::new(device)?.parallel_for(NdRange::new([2, 2000], [2, 4]), &kernel, seen.write())?;
    assert_eq!(seen.to_vec()?, [1; 500]);
    Ok(())
}

fn ker_04_local_memory_needs_groups_and_room(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let (kernel, data) = (
        Kernel::new(ROTATE)?.with_constant("len", 32)?,
        Buffer::<u32>::new(32)?,
    );
    assert_error(
        queue.parallel_for(32, &kernel, data.read_write()),
        ErrorCode::KernelArgument,
        &["nd_range"],
    );
    let limit = device.limits().local_memory_bytes;
    let greedy = kernel.with_constant("len", limit / 4 + 1)?;
    let launch = queue.parallel_for(NdRange::new(32, 32), &greedy, data.read_write());
    assert_error(launch, ErrorCode::KernelArgument, &[&limit.to_string()]);
    Ok(())
}

fn ker_05_collectives_match_the_host(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    need(device, Aspect::Subgroups)?;
    let kernel = Kernel::new(
        "enable subgroups;
        struct Seen { place: vec4u, results: vec4u }
        @group(0) @binding(0) var<storage, read_write> out: array<Seen>;
        @compute @workgroup_size(128)
        fn main(
            @builtin(global_invocation_id) id: vec3u,
            @builtin(subgroup_size) size: u32,
            @builtin(subgroup_invocation_id) lane: u32,
        ) {
            let x = id.x * id.x % 101;
            let odd = countOneBits(subgroupBallot(x % 2 == 1));
            out[id.x] = Seen(
                vec4(subgroupMin(id.x), lane, size, x),
                vec4(subgroupAdd(x), subgroupExclusiveAdd(x), subgroupShuffleXor(x, 1u), dot(odd, vec4(1u))),
            );
        }",
    )?;
    let out = Buffer::<[[u32; 4]; 2]>::new(384)?;
    queue.parallel_for(NdRange::new(384, 128), &kernel, out.write())?;
    // The mapping of work-items to subgroups is the device's, so they are grouped by what they saw.
    let mut seen = out.to_vec()?;
    seen.sort();
    for subgroup in seen.chunk_by(|a, b| a[0][0] == b[0][0]) {
        assert!(device.limits().subgroup_sizes.contains(&subgroup.len()));
        let x: Vec<u32> = subgroup.iter().map(|item| item[0][3]).collect();
        let odd = x.iter().map(|x| x % 2).sum();
        for (lane, [place, results]) in subgroup.iter().enumerate() {
            assert_eq!(place[1..3], [lane as u32, x.len() as u32]);
            assert_eq!(
                *results,
                [x.iter().sum(), x[..lane].iter().sum(), x[lane ^ 1], odd]
            );
        }
    }
    Ok(())
}

fn ker_05_atomics_lose_no_update(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(
        "@group(0) @binding(0) var<storage, read_write> cells: array<atomic<i32>>;
        @group(0) @binding(1) var<storage, read_write> tickets: array<i32>;
        var<workgroup> members: atomic<i32>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            let i = i32(id.x);
            tickets[i] = atomicAdd(&cells[0], 1);
            atomicMin(&cells[1], -i);
            atomicXor(&cells[2], i * i);
            if atomicAdd(&members, 1) == 63 {
                loop {
                    let old = atomicLoad(&cells[3]);
                    if atomicCompareExchangeWeak(&cells[3], old, old + 2).exchanged { break; }
                }
            }
        }",
    )?;
    let count = 64 * 300;
    let (cells, tickets) = (Buffer::<i32>::new(7)?, Buffer::<i32>::new(count as usize)?);
    let range = NdRange::new(count as usize, 64);
    queue.parallel_for(
        range,
        &kernel,
        (cells.read_write().range(3, 4)?, tickets.write()),
    )?;
    let mixed = (0..count).fold(0, |mixed, i| mixed ^ (i * i));
    assert_eq!(cells.to_vec()?, [0, 0, 0, count, 1 - count, mixed, 600]);
    let mut tickets = tickets.to_vec()?;
    tickets.sort();
    assert!(tickets.into_iter().eq(0..count));
    Ok(())
}
