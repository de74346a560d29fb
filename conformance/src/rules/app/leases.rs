//! Lending buffers to render passes.

use wycl::interop::{self, wgpu};
use wycl::testing::counters;
use wycl::{Buffer, Captured, Device, ErrorCode, Graph, Kernel, Queue, Status, Tensor, UserEvent};

use super::{Rig, poll_once};
use crate::application::{App, SIDE};
use crate::support::{Outcome, assert_error, limited};

crate::cases!(
    isolated:
    app_03_each_frame_shows_its_replay,
    app_03_computed_geometry_is_drawn,
    app_03_a_pass_writes_through_a_lease,
    app_03_a_lease_is_ordered_as_an_accessor,
    app_03_a_lease_brings_bytes_from_anywhere,
    app_03_a_captured_function_may_lend,
    app_04_a_lease_pins_its_memory,
    app_04_what_is_no_single_range_is_refused,
    app_04_a_destroyed_block_is_not_reused,
);

const PIXELS: usize = (SIDE * SIDE) as usize;

const COVER: &str = "
    @vertex fn cover(@builtin(vertex_index) corner: u32) -> @builtin(position) vec4f {
        return vec4f(vec2f(vec2u(corner & 1, corner >> 1)) * 4 - 1, 0, 1);
    }";

const SHOW: &str = "
    @group(0) @binding(0) var<storage> cells: array<u32>;
    @fragment fn show(@builtin(position) at: vec4f) -> @location(0) u32 {
        return cells[u32(at.y) * 64 + u32(at.x)];
    }";

const MIX: &str = "
    @group(0) @binding(0) var<storage> old: array<u32>;
    @group(0) @binding(1) var<storage, read_write> cells: array<u32>;
    @compute @workgroup_size(64) fn step(@builtin(global_invocation_id) id: vec3u) {
        cells[id.x] = 3 * old[id.x] + old[(id.x + 65) % 4096];
    }";

fn app_03_each_frame_shows_its_replay(base: &Device) -> Outcome {
    // With immediates, a device of our own would record past wgpu's tracking.
    let strong = App::asking(base, |request, adapter| {
        request.required_features = adapter.features() & wgpu::Features::IMMEDIATES;
        request.required_limits = adapter.limits();
    })?;
    for rig in [Rig::new(base)?, Rig::of(strong)?] {
        let topology = wgpu::PrimitiveTopology::TriangleList;
        let pipeline = rig.app.pipeline(&[COVER, SHOW].concat(), topology, &[])?;
        let mut expected: Vec<u32> = (0..SIDE * SIDE).collect();
        let (cells, old) = (Buffer::from_slice(&expected)?, Buffer::<u32>::new(PIXELS)?);
        let mix = Kernel::new(MIX)?;
        let step = rig.queue.record(|| {
            rig.queue.copy(cells.read(), old.write())?;
            (rig.queue
                .parallel_for(PIXELS, &mix, (old.read(), cells.write())))
            .map(drop)
        })?;
        let mut frames = Vec::new();
        for _ in 0..12 {
            rig.queue.replay(&step)?;
            let lease = interop::lend(&rig.device, cells.read())?;
            // The next step is submitted before the pass, and must run after it.
            rig.queue.replay(&step)?;
            frames
                .push((rig.app).draw(&pipeline, &[lease.binding()], |pass| pass.draw(0..3, 0..1)));
        }
        let advance = |old: &[u32]| {
            let cell = |at: usize| {
                old[at]
                    .wrapping_mul(3)
                    .wrapping_add(old[(at + 65) % PIXELS])
            };
            (0..PIXELS).map(cell).collect::<Vec<_>>()
        };
        for (number, frame) in frames.iter().enumerate() {
            expected = advance(&expected);
            assert!(rig.app.words(frame)? == expected, "frame {number} is wrong");
            expected = advance(&expected);
        }
        let moved = counters(&rig.device)?;
        let once = 4 * PIXELS as u64;
        assert_eq!((moved.uploaded_bytes, moved.downloaded_bytes), (once, 0));
        rig.finish()?;
    }
    Ok(())
}

fn app_03_computed_geometry_is_drawn(base: &Device) -> Outcome {
    const POINTS: &str = "
        @group(0) @binding(0) var<uniform> ink: vec4u;
        struct Point { @builtin(position) at: vec4f, @location(0) @interpolate(flat) cell: u32 }
        @vertex fn place(@location(0) cell: u32) -> Point {
            let at = (vec2f(vec2u(cell % 64, cell / 64)) + 0.5) / 32 - 1;
            return Point(vec4f(at.x, -at.y, 0, 1), cell);
        }
        @fragment fn paint(point: Point) -> @location(0) u32 { return ink.x + point.cell; }";
    let rig = Rig::new(base)?;
    let layout = wgpu::VertexBufferLayout {
        array_stride: 4,
        step_mode: wgpu::VertexStepMode::Vertex,
        attributes: &wgpu::vertex_attr_array![0 => Uint32],
    };
    let topology = wgpu::PrimitiveTopology::PointList;
    let pipeline = rig.app.pipeline(POINTS, topology, &[Some(layout)])?;
    // Each is one less than what is drawn, and the vertices start inside their buffer.
    let vertices = Buffer::from_slice(&[7u32, 7, 7, 99, 1999, 4094, 299])?;
    let indices = Buffer::from_slice(&[1, u32::MAX, 2, 0])?;
    let arguments = Buffer::from_slice(&[2, 0, u32::MAX, u32::MAX, u32::MAX])?;
    let ink = Buffer::from_slice(&[9999u32; 4])?;
    for buffer in [&vertices, &indices, &arguments, &ink] {
        rig.increment(buffer)?;
    }
    let vertices = interop::lend(&rig.device, vertices.read().range(3, 4)?)?;
    assert_eq!(vertices.range(), 12..28);
    let lend = |buffer: &Buffer<u32>| interop::lend(&rig.device, buffer.read());
    let (indices, arguments, ink) = (lend(&indices)?, lend(&arguments)?, lend(&ink)?);
    let picture = rig.app.draw(&pipeline, &[ink.binding()], |pass| {
        pass.set_vertex_buffer(0, vertices.slice());
        pass.set_index_buffer(indices.slice(), wgpu::IndexFormat::Uint32);
        pass.draw_indexed_indirect(arguments.buffer(), arguments.range().start);
    });
    let mut expected = vec![0; PIXELS];
    for cell in [4095, 100, 300] {
        expected[cell] = 10_000 + cell as u32;
    }
    assert!(
        rig.app.words(&picture)? == expected,
        "{:?}",
        rig.app.heard()
    );
    rig.finish()
}

fn app_03_a_pass_writes_through_a_lease(base: &Device) -> Outcome {
    const STAMP: &str = "
        @group(0) @binding(0) var<storage, read_write> cells: array<u32>;
        @fragment fn stamp(@builtin(position) at: vec4f) -> @location(0) u32 {
            cells[u32(at.y) * 64 + u32(at.x)] += u32(at.x) * u32(at.y);
            return 0;
        }";
    let rig = Rig::new(base)?;
    let topology = wgpu::PrimitiveTopology::TriangleList;
    let pipeline = rig.app.pipeline(&[COVER, STAMP].concat(), topology, &[])?;
    let cells = Buffer::from_slice(&[100u32; 64 + PIXELS + 1])?;
    for round in 1..=2 {
        let lease = interop::lend(&rig.device, cells.read_write().range(64, PIXELS)?)?;
        rig.increment(&cells)?;
        (rig.app).draw(&pipeline, &[lease.binding()], |pass| pass.draw(0..3, 0..1));
        drop(lease);
        let stamps = (0..SIDE * SIDE).map(|at| (at % SIDE) * (at / SIDE));
        let added = [0; 64].into_iter().chain(stamps).chain([0]);
        let expected = added.map(|stamp| 100 + round * (stamp + 1));
        assert!(cells.host_read()?.iter().copied().eq(expected));
    }
    // The host's copy is current here, and no command comes between the pass and the next read.
    let lease = interop::lend(&rig.device, cells.write().range(1, 2)?.no_init()?)?;
    (rig.app.queue).write_buffer(lease.buffer(), 4, bytemuck::bytes_of(&[7u32, 8]));
    drop(lease);
    assert_eq!(cells.host_read()?[..4], [102, 7, 8, 102]);
    rig.finish()
}

fn app_03_a_lease_is_ordered_as_an_accessor(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let (data, copy) = (rig.computed(1)?, Buffer::<u32>::new(4)?);
    let half = |start| data.sub_buffer(start, 4);
    let reading = interop::lend(&rig.device, half(0)?.read())?;
    let held = rig.increment(&half(0)?)?;
    rig.increment(&half(4)?)?.wait()?;
    assert_eq!(held.status(), Status::Submitted);
    let words = ["lease", &format!("buffer {}", data.id())];
    assert_error(held.wait(), ErrorCode::WouldDeadlock, &words);
    let behind_it = interop::lend(&rig.device, data.read());
    assert_error(behind_it, ErrorCode::WouldDeadlock, &words);
    assert_eq!(rig.app.read(reading.slice())?, [1; 4]);
    drop(reading);

    let reading = interop::lend(&rig.device, data.read())?;
    let beside = interop::lend(&rig.device, data.read())?;
    rig.queue.copy(half(0)?.read(), copy.write())?.wait()?;
    assert_eq!(*data.host_read()?, [2; 8]);
    drop((reading, beside));

    let writing = interop::lend(&rig.device, data.write())?;
    assert_error(data.read().try_host(), ErrorCode::NotReady, &[]);
    drop(writing);
    let view = data.host_read()?;
    let refused = interop::lend(&rig.device, data.write());
    assert_error(refused, ErrorCode::WouldDeadlock, &["host accessor"]);
    drop(view);

    let gate = UserEvent::new();
    rig.queue.submit(|group| {
        group.depends_on(&gate);
        group.fill(data.write(), 9)
    })?;
    let mut request = Box::pin(interop::lend_async(&rig.device, data.read()));
    rig.increment(&data)?;
    assert!(poll_once(&mut request).is_pending());
    gate.signal();
    assert_eq!(rig.app.read(pollster::block_on(request)?.slice())?, [9; 8]);
    assert_eq!(data.to_vec()?, [10; 8]);
    rig.finish()
}

fn app_03_a_lease_brings_bytes_from_anywhere(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    // It leaves a used block in the pool.
    drop(rig.computed(77)?);
    let data = Buffer::<u32>::new(8)?;
    data.write().range(1, 1)?.host()?[0] = 1;
    rig.queue.fill(data.write().range(2, 2)?, 2)?;
    Queue::new(base)?.fill(data.write().range(4, 2)?, 3)?;
    Queue::new(&Device::select("host")?)?.fill(data.write().range(6, 1)?, 4)?;
    let lease = interop::lend(&rig.device, data.read())?;
    assert_eq!(rig.app.read(lease.slice())?, [0, 1, 2, 2, 3, 3, 4, 0]);
    drop(lease);

    rig.queue.submit(|group| {
        group.require(data.write());
        group.host_task(|_| Err("on purpose".into()))
    })?;
    let spoiled = interop::lend(&rig.device, data.read());
    assert_error(spoiled, ErrorCode::DependencyFailed, &["on purpose"]);
    rig.finish()
}

fn app_03_a_captured_function_may_lend(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let seen = std::sync::Mutex::new(Vec::new());
    let function = Captured::new(|arguments: &[Tensor]| {
        let sum = Tensor::binary(wycl::Binary::Add, &arguments[0], &arguments[0])?;
        let lease = interop::lend(&rig.device, sum.buffer::<u32>()?.read())?;
        (seen.lock().expect("unpoisoned")).push(rig.app.copy(lease.slice()));
        Ok(vec![sum])
    });
    for value in 1..4u32 {
        function.call(&[&Tensor::from_slice(&rig.queue, &[value; 4], &[4])?])?;
        let shown = seen.lock()?.pop().expect("it ran");
        assert_eq!(rig.app.words(&shown)?, [2 * value; 4]);
    }
    rig.finish()
}

fn app_04_a_lease_pins_its_memory(base: &Device) -> Outcome {
    const LEN: usize = 16 << 10;
    let rig = Rig::new(base)?;
    rig.device.set_memory_limit(Some(3 * 4 * LEN as u64))?;
    let filled = |value: u32| {
        let data = Buffer::<u32>::new(LEN)?;
        rig.queue.fill(data.write(), value)?.wait().map(|()| data)
    };
    let kept = filled(1)?;
    let writing = interop::lend(&rig.device, kept.read_write())?;
    // Its buffer has no handle left.
    let reading = interop::lend(&rig.device, filled(2)?.read())?;
    let others = (10..16).map(filled).collect::<wycl::Result<Vec<_>>>()?;
    assert!(counters(&rig.device)?.evictions >= 5);
    let too_much = rig.queue.copy(others[0].read(), others[1].write())?.wait();
    assert_error(too_much, ErrorCode::MemoryAllocation, &[]);
    assert_eq!(rig.app.read(reading.slice())?, [2; LEN]);
    assert_eq!(rig.app.read(writing.slice())?, [1; LEN]);
    (rig.app.queue).write_buffer(writing.buffer(), 0, bytemuck::bytes_of(&3u32));
    drop((reading, writing));

    // Now it moves to the host and back, with what the application wrote, twice.
    for value in [3, 4] {
        let evictions = counters(&rig.device)?.evictions;
        for other in &others[2..] {
            rig.increment(other)?.wait()?;
        }
        assert!(counters(&rig.device)?.evictions > evictions);
        let lease = interop::lend(&rig.device, kept.read_write())?;
        assert_eq!(rig.app.read(lease.slice())?[..2], [value, 1]);
        (rig.app.queue).write_buffer(lease.buffer(), 0, bytemuck::bytes_of(&4u32));
    }
    rig.finish()
}

fn app_04_what_is_no_single_range_is_refused(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let grid = Buffer::<u32>::new([64, 64])?;
    let refuse = |device: &Device, accessor, code, words: &[&str]| {
        assert_error(interop::lend(device, accessor), code, words);
    };
    let (column, nothing) = (
        grid.read().range([0, 0], [64, 1])?,
        grid.read().range([0, 0], [0, 64])?,
    );
    refuse(&rig.device, column, ErrorCode::Invalid, &["gaps"]);
    refuse(&rig.device, nothing, ErrorCode::Invalid, &["one or more"]);
    let host = Device::select("host")?;
    refuse(&host, grid.read(), ErrorCode::Invalid, &["interop::adopt"]);
    let small = limited(&rig.device, "allocation=4K")?;
    let words = ["16384 bytes", "several allocations", "4096"];
    refuse(&small, grid.read(), ErrorCode::FeatureNotSupported, &words);

    let graph = Graph::new(&rig.device)?;
    graph.begin_recording(&rig.queue)?;
    rig.queue.fill(grid.write(), 1)?;
    refuse(&rig.device, grid.read(), ErrorCode::Invalid, &["recording"]);
    graph.end_recording();
    grid.write().try_host()?;
    rig.finish()
}

fn app_04_a_destroyed_block_is_not_reused(base: &Device) -> Outcome {
    let rig = Rig::new(base)?;
    let (other, data) = (rig.computed(1)?, rig.computed(2)?);
    interop::lend(&rig.device, data.read())?.buffer().destroy();
    let (failed, fine) = (rig.increment(&data)?, rig.increment(&other)?);
    assert_error(failed.wait(), ErrorCode::Invalid, &["destroyed"]);
    fine.wait()?;
    drop(data);
    assert_eq!(rig.computed(3)?.to_vec()?, [3; 8]);
    assert_eq!(other.to_vec()?, [2; 8]);
    rig.finish()
}
