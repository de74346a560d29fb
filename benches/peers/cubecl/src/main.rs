//! CubeCL on wgpu, with its SPIR-V compiler. `../works.py` describes the works and the output.

use std::time::Instant;

use cubecl::future::block_on;
use cubecl::prelude::*;
use cubecl::server::Handle;
use cubecl::std::tensor::TensorHandle;
use cubecl::wgpu::{WgpuDevice, WgpuRuntime};
use cubecl::{CubeElement, calculate_cube_count_elemwise};
use cubek_matmul::definition::{MatmulElems, MatmulGlobalElems};
use cubek_matmul::launch::{Strategy, launch_ref};
use cubek_matmul::routines::BlueprintStrategy::Inferred;
use cubek_matmul::routines::TileSizeSelection::{MaxTileSize, MinTileSize};
use cubek_matmul::routines::double_buffering::DoubleBufferingArgs;
use cubek_matmul::routines::double_unit::DoubleUnitSelectionArgs;
use cubek_matmul::routines::ordered_double_buffering::OrderedSelectionArgs;
use cubek_matmul::routines::simple::SimpleArgs;
use cubek_matmul::routines::simple_unit::SimpleUnitSelectionArgs;
use cubek_std::InputBinding;
use half::f16;

type Client = ComputeClient<WgpuRuntime>;

const WARM_UPS: usize = 2;
const SAMPLES: usize = 21;
const LARGE_REPEATS: usize = 4;
const SMALL_REPEATS: usize = 1000;
const WAKING_SECONDS: f64 = 0.4;

#[cube(launch_unchecked)]
fn fill<N: Size>(dst: &mut Array<Vector<f32, N>>, value: f32) {
    if ABSOLUTE_POS < dst.len() {
        dst[ABSOLUTE_POS] = Vector::cast_from(value);
    }
}

#[cube(launch_unchecked)]
fn copy<N: Size>(dst: &mut Array<Vector<f32, N>>, src: &Array<Vector<f32, N>>) {
    if ABSOLUTE_POS < dst.len() {
        dst[ABSOLUTE_POS] = src[ABSOLUTE_POS];
    }
}

#[cube(launch_unchecked)]
fn add<N: Size>(dst: &mut Array<Vector<f32, N>>, src: &Array<Vector<f32, N>>) {
    if ABSOLUTE_POS < dst.len() {
        dst[ABSOLUTE_POS] = dst[ABSOLUTE_POS] + src[ABSOLUTE_POS];
    }
}

/// Launches one of the kernels above on arrays of `len` elements.
macro_rules! launch {
    ($kernel:ident, $client:expr, $len:expr, [$($array:expr),*] $(, $value:expr)?) => {{
        let size = CubeDim::new_1d(256);
        let groups = calculate_cube_count_elemwise($client, $len / 4, size);
        // SAFETY: each array has `len` elements, and the kernels stay within `dst`.
        unsafe {
            $kernel::launch_unchecked(
                $client, groups, size, 4, $(ArrayArg::from_raw_parts($array.clone(), $len)),* $(, $value)?
            )
        }
    }};
}

/// The seconds of one `work`, when `repeats` are queued before the wait.
fn sample(client: &Client, repeats: usize, work: &mut impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..repeats).for_each(|_| work());
    block_on(client.sync()).unwrap();
    start.elapsed().as_secs_f64() / repeats as f64
}

fn measure(client: &Client, repeats: usize, mut work: impl FnMut()) -> f64 {
    let mut times = vec![sample(client, repeats, &mut work)];
    let start = Instant::now();
    while times.len() < WARM_UPS + SAMPLES || start.elapsed().as_secs_f64() < WAKING_SECONDS {
        times.push(sample(client, repeats, &mut work));
    }
    times.drain(..times.len() - SAMPLES);
    times.sort_by(f64::total_cmp);
    times[SAMPLES / 2]
}

fn read<T: CubeElement>(client: &Client, array: &Handle) -> Vec<T> {
    T::from_bytes(&client.read_one(array.clone()).unwrap()).to_vec()
}

fn streams(client: &Client, len: usize) {
    let (src, dst) = (client.empty(4 * len), client.empty(4 * len));
    let time = measure(client, LARGE_REPEATS, || {
        launch!(fill, client, len, [src], 7.0)
    });
    println!("fill\t{time}");
    let time = measure(client, LARGE_REPEATS, || {
        launch!(copy, client, len, [dst, src])
    });
    let end = dst.offset_start(4 * len as u64 - 4096);
    assert_eq!(read::<f32>(client, &end), [7.0; 1024]);
    println!("copy\t{time}");
}

fn small(client: &Client) {
    let [x, step] =
        [0.0f32, 1.0].map(|value| client.create_from_slice(f32::as_bytes(&[value; 16])));
    let mut expected = 0.0;
    let time = measure(client, SMALL_REPEATS, || {
        launch!(add, client, 16, [x, step]);
        expected += 1.0;
    });
    assert_eq!(read::<f32>(client, &x), [expected; 16]);
    println!("queued\t{time}");
    let time = measure(client, SMALL_REPEATS / 10, || {
        launch!(add, client, 16, [x, step]);
        expected += 1.0;
        assert_eq!(read::<f32>(client, &x)[15], expected);
    });
    println!("round trip\t{time}");
}

/// Those without matrix units, which would narrow `f32`.
fn unit_strategies() -> Vec<Strategy> {
    let both = |tile_size| {
        [
            Strategy::SimpleUnit(Inferred(SimpleUnitSelectionArgs { tile_size })),
            Strategy::DoubleUnit(Inferred(DoubleUnitSelectionArgs { tile_size })),
        ]
    };
    [both(MinTileSize), both(MaxTileSize)].concat()
}

fn matrix_strategies() -> Vec<Strategy> {
    let mut all = Vec::new();
    for flag in [false, true] {
        all.push(Strategy::SimpleCyclicCmma(Inferred(SimpleArgs {
            multi_rows: flag,
            ..Default::default()
        })));
        all.push(Strategy::DoubleCyclicCmma(Inferred(DoubleBufferingArgs {
            specialized: flag,
            ..Default::default()
        })));
        all.push(Strategy::OrderedDoubleCmma(Inferred(
            OrderedSelectionArgs {
                partition_k: Some(2),
                row_count: Some(if flag { 8 } else { 4 }),
                rows_per_plane: Some(2),
                ..Default::default()
            },
        )));
    }
    all
}

/// The fastest of the `strategies` that give the right result counts, as under Burn's autotuning.
fn matmul<T: CubeElement + CubePrimitive + PartialEq>(
    client: &Client,
    name: &str,
    side: usize,
    number: fn(f32) -> T,
    strategies: Vec<Strategy>,
) {
    let entry = |factor: usize, at: usize| ((at * (7 + 4 * factor) + at / 13) % 3) as f32 - 1.0;
    let dtype = T::as_type_native_unchecked().storage_type();
    let tensor = |handle| TensorHandle::new_contiguous(vec![side, side], handle, dtype).binding();
    let inputs = [0, 1].map(|factor| {
        let values: Vec<T> = (0..side * side)
            .map(|at| number(entry(factor, at)))
            .collect();
        client.create_from_slice(T::as_bytes(&values))
    });
    let mut best = f64::INFINITY;
    for strategy in &strategies {
        let dst = client.create_from_slice(&vec![0; side * side * size_of::<T>()]);
        let run = || {
            let [a, b] = inputs
                .clone()
                .map(|it| InputBinding::new(tensor(it), dtype));
            let mut types = MatmulElems::from_globals(&MatmulGlobalElems {
                lhs: dtype,
                rhs: dtype,
                out: dtype,
            });
            launch_ref(strategy, client, a, b, tensor(dst.clone()), &mut types)
        };
        if run().is_err() || block_on(client.sync()).is_err() {
            eprintln!("{name}: {strategy} does not run");
            continue;
        }
        let found = read::<T>(client, &dst);
        let is_right = (0..side * side).step_by(side * side / 50 + 1).all(|at| {
            let term = |k| entry(0, at / side * side + k) * entry(1, k * side + at % side);
            found[at] == number((0..side).map(term).sum())
        });
        let mut time = sample(client, 2, &mut || run().unwrap());
        if is_right && time < 1.5 * best {
            time = measure(client, LARGE_REPEATS, || run().unwrap());
            best = best.min(time);
        }
        eprintln!("{name}: {strategy} takes {time} s; right: {is_right}");
    }
    if best.is_finite() {
        println!("{name}\t{best}");
    }
}

fn main() {
    let sizes: Vec<usize> = (std::env::args().skip(1).map(|text| text.parse().unwrap())).collect();
    let [len, side] = sizes[..] else {
        panic!("give the elements of an array and the side of a matrix")
    };
    let client = &WgpuRuntime::client(&WgpuDevice::default());
    streams(client, len);
    matmul(client, "matmul f32", side, |x| x, unit_strategies());
    matmul(
        client,
        "matmul f16",
        side,
        f16::from_f32,
        matrix_strategies(),
    );
    small(client);
}
