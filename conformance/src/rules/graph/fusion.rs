//! What optimising a graph does, and what it must leave alone.

use std::sync::mpsc;
use std::time::Duration;

use wycl::Binary::{Add, Divide, Greater, Multiply, Subtract};
use wycl::internal::LogicalDeviceExt;
use wycl::testing::LogicalDevice;
use wycl::{
    Backend, Binary, Buffer, DType, Device, FinalizeOptions, Graph, Input, Queue, Result, Scan,
    ScanOp, Statistic, Tensor, Unary,
};

use super::affine;
use crate::support::{Outcome, need_driver, twin};
use crate::tensor::running_kernels;

crate::cases!(
    graph_17_a_chain_becomes_one_command,
    graph_17_rare_floats_come_out_as_they_do_alone,
    graph_17_rows_fuse_at_every_length,
    graph_17_formulas_join_reductions,
    graph_17_formulas_join_scans,
    graph_17_formulas_join_products,
    graph_17_what_can_be_seen_stays,
    graph_17_dead_nodes_go,
    graph_17_temporaries_share_memory,
    graph_17_fusing_keeps_to_the_limits,
    graph_17_host_tasks_stay_independent,
);

pub fn op<'a>(
    function: Binary,
    a: impl Into<Input<'a>>,
    b: impl Into<Input<'a>>,
) -> Result<Tensor> {
    Tensor::binary(function, a, b)
}

/// `statistic` along the last axis, which stays.
pub fn along_rows(x: &Tensor, statistic: Statistic) -> Result<Tensor> {
    let last = x.shape().len() - 1;
    x.reduce(statistic, &[last])?.insert_axis(last)
}

/// The CPU device fuses beyond its native loops only while it runs WGSL anyway.
pub fn fusing(device: &Device) -> LogicalDevice {
    match device.backend() {
        Backend::Host => running_kernels(device)
            .check(false)
            .withhold_scan_tiles(1 << 30),
        _ => LogicalDevice::like(device).check(false),
    }
}

fn numbers(len: usize) -> Vec<i32> {
    (0..len).map(|i| (i * 7919 % 23) as i32 - 11).collect()
}

fn tensor(queue: &Queue, shape: &[usize]) -> Result<Tensor> {
    Tensor::from_slice(queue, &numbers(shape.iter().product()), shape)
}

/// The result of a replay of `record`, and the number of its commands.
fn replayed(queue: &Queue, record: impl FnOnce() -> Result<Tensor>) -> Result<(Tensor, usize)> {
    let mut result = None;
    let graph = queue.record(|| record().map(|tensor| result = Some(tensor)))?;
    queue.replay(&graph)?.wait()?;
    Ok((result.expect("it has recorded"), graph.command_count()))
}

#[track_caller]
fn assert_close(found: &Tensor, expected: &[f64]) -> Outcome {
    let found = found.to_vec::<f32>()?;
    assert_eq!(found.len(), expected.len());
    for (index, (&found, expected)) in found.iter().zip(expected).enumerate() {
        let error = (f64::from(found) - expected).abs();
        assert!(
            error <= 2e-5 * expected.abs() + 1e-12,
            "at {index}: {found} is not {expected}"
        );
    }
    Ok(())
}

fn graph_17_a_chain_becomes_one_command(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    for len in [1, 1023, 20_001] {
        let f = tensor(&queue, &[len])?.cast(DType::F32)?;
        let chain = || {
            let inner = op(Add, &op(Multiply, &f, 0.125)?, 1)?.unary(Unary::Tanh)?;
            op(Add, &op(Multiply, &inner, &f)?, &f)
        };
        let (fused, commands) = replayed(&queue, chain)?;
        assert_eq!(commands, 1);
        assert_eq!(fused.to_vec::<f32>()?, chain()?.to_vec::<f32>()?);
        let expected = numbers(len)
            .into_iter()
            .map(f64::from)
            .map(|f| (f / 8.0 + 1.0).tanh() * f + f);
        assert_close(&fused, &expected.collect::<Vec<_>>())?;
    }
    Ok(())
}

fn graph_17_rare_floats_come_out_as_they_do_alone(device: &Device) -> Outcome {
    const SIDE: usize = 256;
    let queue = Queue::new(&fusing(device).build())?;
    let mut rng = fastrand::Rng::with_seed(17);
    let special = [
        0.0,
        -0.0,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::NAN,
        1e-45,
        -3e-39,
        f32::MAX,
    ];
    // Runs of four share a verdict, so each run gets one magnitude: any at all, or one near one.
    let mut matrix = || {
        let runs = (0..SIDE * SIDE / 4).flat_map(|_| {
            let (kind, any, near) = (rng.usize(..64), rng.u32(..255), rng.u32(100..155));
            [(); 4].map(|()| match special.get(kind) {
                Some(&value) => value,
                None => f32::from_bits(
                    rng.u32(..) & 0x807f_ffff | (if kind < 32 { any } else { near }) << 23,
                ),
            })
        });
        Tensor::from_slice(&queue, &runs.collect::<Vec<_>>(), &[SIDE, SIDE])
    };
    let (x, y) = (matrix()?, matrix()?);
    let short = x.reshape(&[SIDE * SIDE / 8, 8])?;
    let functions: [&dyn Fn() -> Result<Tensor>; 6] = [
        &|| op(Multiply, &x, 1)?.unary(Unary::Exp),
        &|| op(Subtract, &op(Multiply, &x, &y)?, &x),
        &|| op(Multiply, &op(Add, &x, &y)?, &y),
        &|| op(Multiply, &op(Divide, &x, &y)?, 1),
        &|| {
            op(
                Divide,
                &short,
                &along_rows(&short, Statistic::Max)?.unary(Unary::Square)?,
            )
        },
        &|| {
            op(
                Divide,
                &short,
                &along_rows(&short, Statistic::Min)?.unary(Unary::Abs)?,
            )
        },
    ];
    for (number, function) in functions.into_iter().enumerate() {
        let (fused, commands) = replayed(&queue, function)?;
        for (found, alone) in fused
            .to_vec::<f32>()?
            .into_iter()
            .zip(function()?.to_vec::<f32>()?)
        {
            let is_same = found.to_bits() == alone.to_bits() || found.is_nan() && alone.is_nan();
            assert!(is_same, "function {number}: {found:e} is not {alone:e}");
        }
        assert_eq!(commands, 1);
    }
    Ok(())
}

fn graph_17_rows_fuse_at_every_length(device: &Device) -> Outcome {
    let queue = Queue::new(&fusing(device).build())?;
    for (rows, len) in [(1, 2), (300, 3), (9, 64), (3, 1025), (2, 8192), (2, 8193)] {
        let (x, expected) = (tensor(&queue, &[rows, len])?, numbers(rows * len));
        let (centred, commands) = replayed(&queue, || {
            let shifted = op(Subtract, &x, &along_rows(&x, Statistic::Max)?)?;
            op(
                Multiply,
                &shifted,
                &along_rows(&shifted, Statistic::Sum(Some(DType::I32)))?,
            )
        })?;
        let centre = |row: &[i32]| {
            let shifted: Vec<_> = row.iter().map(|x| x - row.iter().max().unwrap()).collect();
            let sum: i32 = shifted.iter().sum();
            shifted.into_iter().map(move |x| x * sum)
        };
        assert!(
            centred
                .to_vec::<i32>()?
                .into_iter()
                .eq(expected.chunks(len).flat_map(centre)),
            "{rows} x {len}"
        );
        assert_eq!(commands == 1, len <= 8192, "{rows} x {len}: {commands}");
    }

    let x = tensor(&queue, &[5, 7, 40])?.cast(DType::F32)?;
    let (softmax, commands) = replayed(&queue, || {
        let powers = op(Subtract, &x, &along_rows(&x, Statistic::Max)?)?.unary(Unary::Exp)?;
        op(Divide, &powers, &along_rows(&powers, Statistic::Sum(None))?)
    })?;
    let powers: Vec<_> = numbers(x.len())
        .into_iter()
        .map(|x| f64::from(x).exp())
        .collect();
    let expected = powers
        .chunks(40)
        .flat_map(|row| row.iter().map(|x| x / row.iter().sum::<f64>()));
    assert_eq!(commands, 1);
    assert_close(&softmax, &expected.collect::<Vec<_>>())
}

fn graph_17_formulas_join_reductions(device: &Device) -> Outcome {
    let queue = Queue::new(&fusing(device).build())?;
    for (rows, columns) in [(2, 1), (257, 3), (20_000, 2)] {
        let (x, values) = (tensor(&queue, &[rows, columns])?, numbers(rows * columns));
        let (counts, commands) = replayed(&queue, || {
            let counts = op(Greater, &op(Multiply, &x, &x)?, 9)?
                .reduce(Statistic::Sum(Some(DType::I32)), &[0])?;
            op(Add, &counts, 5)
        })?;
        let count = |column| {
            values[column..]
                .iter()
                .step_by(columns)
                .filter(|x| *x * *x > 9)
                .count() as i32
                + 5
        };
        assert_eq!(
            counts.to_vec::<i32>()?,
            (0..columns).map(count).collect::<Vec<_>>()
        );
        assert_eq!(commands, 1, "{rows} x {columns}");
    }
    Ok(())
}

fn graph_17_formulas_join_scans(device: &Device) -> Outcome {
    let queue = Queue::new(&fusing(device).build())?;
    for len in [1, 7, 1024, 70_001, 70_004] {
        let x = tensor(&queue, &[len])?;
        let (sums, commands) = replayed(&queue, || {
            op(
                Subtract,
                &op(Multiply, &x, 3)?.scan(Scan::inclusive(ScanOp::Sum))?,
                &x,
            )?
            .cast(DType::I16)
        })?;
        let expected = numbers(len).into_iter().scan(0, |sum, x| {
            *sum += 3 * x;
            Some((*sum - x) as i16)
        });
        assert!(sums.to_vec::<i16>()?.into_iter().eq(expected), "{len}");
        assert_eq!(commands, 1, "{len}");
    }
    Ok(())
}

fn graph_17_formulas_join_products(device: &Device) -> Outcome {
    let queue = Queue::new(&fusing(device).build())?;
    for [m, n, k] in [[1, 5, 3], [64, 68, 16], [65, 63, 17], [2, 3, 9000]] {
        let (a, b, bias) = (
            tensor(&queue, &[m, k])?,
            tensor(&queue, &[k, n])?,
            tensor(&queue, &[n])?,
        );
        let (layer, commands) = replayed(&queue, || {
            op(
                Binary::Maximum,
                &op(Add, &op(Add, &a, 1)?.matmul(&b)?, &bias)?,
                0,
            )
        })?;
        let values = numbers(k * m.max(n));
        let bias = numbers(n);
        let element = |at: usize| {
            let products = (0..k).map(|i| (values[at / n * k + i] + 1) * values[i * n + at % n]);
            (products.sum::<i32>() + bias[at % n]).max(0)
        };
        assert!(
            layer
                .to_vec::<i32>()?
                .into_iter()
                .eq((0..m * n).map(element)),
            "{m} x {n} x {k}"
        );
        assert_eq!(commands, 1, "{m} x {n} x {k}");
    }
    Ok(())
}

fn graph_17_what_can_be_seen_stays(device: &Device) -> Outcome {
    let queue = Queue::new(device)?;
    let x = Tensor::from_slice(&queue, &[1, 2], &[2])?;
    let mut view = None;
    let (result, commands) = replayed(&queue, || {
        let doubled = op(Multiply, &x, 2)?;
        view = Some(doubled.slice(0, 1..)?);
        op(Add, &doubled, 1)
    })?;
    assert_eq!(
        (
            result.to_vec::<i32>()?,
            view.unwrap().to_vec::<i32>()?,
            commands
        ),
        (vec![3, 5], vec![4], 2)
    );

    // Nobody holds the counter, but each replay starts from what the last one left.
    let graph = queue.record(|| {
        let counter = Tensor::zeros(&queue, DType::I32, &[2])?;
        Tensor::binary_into(Add, &counter, 1, &counter)?;
        Tensor::binary_into(Multiply, &counter, 10, &x).map(drop)
    })?;
    (0..3).try_for_each(|_| queue.replay(&graph).map(drop))?;
    assert_eq!(x.to_vec::<i32>()?, [30, 30]);

    let graph = Graph::new(device)?;
    graph.begin_recording(&queue)?;
    Tensor::binary_into(Add, &op(Add, &x, 1)?, 1, &x)?;
    graph.end_recording();
    let options = FinalizeOptions::default();
    for options in [options.optimize(false), options.updatable(true)] {
        assert_eq!(graph.finalize_with(options)?.command_count(), 2);
    }
    assert_eq!(
        (graph.finalize()?.command_count(), graph.nodes().len()),
        (1, 2)
    );
    Ok(())
}

fn graph_17_dead_nodes_go(device: &Device) -> Outcome {
    let queue = Queue::new(&fusing(device).build())?;
    let x = tensor(&queue, &[4, 4])?;
    let (result, commands) = replayed(&queue, || {
        x.matmul(&x)?.scan(Scan::inclusive(ScanOp::Max))?;
        queue.submit(affine(Buffer::new(4)?.read_write(), 2, 1))?;
        let result = x.matmul(&x)?;
        result.fill(7).map(|_| result)
    })?;
    assert_eq!((result.to_vec::<i32>()?, commands), (vec![7; 16], 1));
    Ok(())
}

fn graph_17_temporaries_share_memory(device: &Device) -> Outcome {
    const LEN: usize = 1 << 16;
    need_driver(device)?;
    let own = twin(device);
    let queue = Queue::new(&own)?;
    let x = tensor(&queue, &[LEN])?;
    let (result, commands) = replayed(&queue, || {
        (0..20).try_fold(x.clone(), |x, _| x.scan(Scan::inclusive(ScanOp::Sum)))
    })?;
    let mut expected = numbers(LEN);
    for at in (0..20).flat_map(|_| 1..LEN) {
        expected[at] = expected[at].wrapping_add(expected[at - 1]);
    }
    assert!(result.to_vec::<i32>()? == expected);
    assert_eq!(commands, 20);
    assert!(
        own.memory_usage().peak < 5 * 4 * LEN as u64,
        "{:?}",
        own.memory_usage()
    );
    Ok(())
}

fn graph_17_fusing_keeps_to_the_limits(device: &Device) -> Outcome {
    const LEN: usize = 1 << 14;
    need_driver(device)?;
    let (small, narrow) = (twin(device), fusing(device).limits("binding=16K")?.build());
    small.set_memory_limit(Some(4 * 4 * LEN as u64))?;
    for own in [small, narrow] {
        let queue = Queue::new(&own)?;
        let terms: Vec<_> = (0..9)
            .map(|_| tensor(&queue, &[LEN / 8, 8]))
            .collect::<Result<_>>()?;
        let (sums, _) = replayed(&queue, || {
            let sum = terms[1..]
                .iter()
                .try_fold(terms[0].clone(), |sum, term| op(Add, &sum, term))?;
            sum.reduce(Statistic::Sum(Some(DType::I32)), &[1])
        })?;
        let expected: Vec<_> = numbers(LEN)
            .chunks(8)
            .map(|row| 9 * row.iter().sum::<i32>())
            .collect();
        assert!(sums.to_vec::<i32>()? == expected);
    }
    Ok(())
}

/// The first task ends only after the last, which a chain through the two fills would hold back.
fn graph_17_host_tasks_stay_independent(device: &Device) -> Outcome {
    let (graph, (release, released)) = (Graph::new(device)?, mpsc::channel());
    let (x, y) = (Buffer::<u32>::new(1)?, Buffer::<u32>::new(1)?);
    graph.add(|group| {
        group.require(x.read());
        group.host_task(move |_| Ok(released.recv_timeout(Duration::from_secs(100))?))
    })?;
    for buffer in [&x, &y, &y] {
        graph.add(|group| group.fill(buffer.write(), 3))?;
    }
    graph.add(|group| {
        group.require(y.read());
        group.host_task(move |_| Ok(release.send(())?))
    })?;
    Queue::new(device)?.replay(&graph.finalize()?)?.wait()?;
    assert_eq!([x.to_vec()?, y.to_vec()?], [[3], [3]]);
    Ok(())
}
