//! Reductions over a launch.

use wycl::{Arg, Buffer, Device, Kernel, NdRange, Queue, Reduction};

use super::noise;
use crate::support::{Outcome, limited};

crate::cases!(
    ker_09_integer_operators_are_exact,
    ker_09_floats_repeat_bit_for_bit,
    ker_09_a_split_launch_reduces_once,
    ker_09_a_function_combines_structs_beside_local_memory,
);

const SUM: &str = "
    @group(0) @binding(0) var<storage> x: array<f32>;
    var<private> total: f32;
    @compute @workgroup_size(48)
    fn main(@builtin(global_invocation_id) id: vec3u) { total += x[id.x]; }";

fn ker_09_integer_operators_are_exact(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(
        "@group(0) @binding(0) var<storage> x: array<i32>;
        var<private> sum = 99; var<private> product: i32; var<private> low: i32; var<private> high: i32;
        var<private> every: i32; var<private> some: i32; var<private> parity: i32;
        @compute @workgroup_size(24) fn main(@builtin(global_invocation_id) id: vec3u) {
            if id.x % 5 == 4 { return; }
            let value = x[id.x];
            sum += value; product *= value; low = min(low, value); high = max(high, value);
            every &= value; some |= value; parity ^= value;
        }",
    )?;
    let operators: [(fn(i32, i32) -> i32, i32); 7] = [
        (i32::wrapping_add, 0),
        (i32::wrapping_mul, 1),
        (i32::min, i32::MAX),
        (i32::max, i32::MIN),
        (|a, b| a & b, -1),
        (|a, b| a | b, 0),
        (|a, b| a ^ b, 0),
    ];
    for (len, keeps_old) in [
        (0, true),
        (0, false),
        (1, true),
        (24, false),
        (25, true),
        (3001, false),
    ] {
        let values: Vec<i32> = noise(len)
            .map(|bits| (bits & !0x100 | 0x11) as i32)
            .collect();
        let results = Buffer::from_slice(&[-77; 9])?;
        let result = |index| results.read_write().range(index, 1);
        let reductions = [
            Reduction::sum("sum", result(1)?),
            Reduction::product("product", result(2)?),
            Reduction::min("low", result(3)?),
            Reduction::max("high", result(4)?),
            Reduction::and("every", result(5)?),
            Reduction::or("some", result(6)?),
            Reduction::xor("parity", result(7)?),
        ];
        let mut arguments = vec![Arg::from(Buffer::from_slice(&values)?.read())];
        arguments.extend(reductions.map(|r| {
            Arg::from(if keeps_old {
                r
            } else {
                r.initialize_to_identity()
            })
        }));
        queue.parallel_for(len, &kernel, arguments)?;

        let counted = values
            .iter()
            .enumerate()
            .filter(|(index, _)| index % 5 != 4)
            .map(|(_, &value)| value);
        let expected = operators.map(|(op, identity)| {
            counted
                .clone()
                .fold(if keeps_old { -77 } else { identity }, op)
        });
        assert_eq!(
            results.to_vec()?,
            [&[-77][..], &expected, &[-77]].concat(),
            "{len} items"
        );
    }
    Ok(())
}

fn ker_09_floats_repeat_bit_for_bit(device: &Device) -> Outcome {
    let queue = &Queue::new(device)?;
    let kernel = Kernel::new(SUM)?;
    let values: Vec<f32> = noise(48 * 4096 + 49)
        .map(|bits| (bits >> 8) as f32 / 1e7)
        .collect();
    let (x, sums) = (Buffer::from_slice(&values)?, Buffer::<f32>::new(4)?);
    for run in 0..4 {
        queue.parallel_for(
            values.len(),
            &kernel,
            (
                x.read(),
                Reduction::sum("total", sums.write().range(run, 1)?),
            ),
        )?;
    }
    let (sums, exact) = (
        sums.to_vec()?,
        values.iter().map(|&value| f64::from(value)).sum::<f64>(),
    );
    assert!(
        sums.iter().all(|sum| sum.to_bits() == sums[0].to_bits()),
        "{sums:?}"
    );
    assert!(
        (f64::from(sums[0]) / exact - 1.0).abs() < 1e-5,
        "{} against {exact}",
        sums[0]
    );

    let extremes = Buffer::<f32>::new(2)?;
    for (index, reduction) in [Reduction::min, Reduction::max].into_iter().enumerate() {
        let reduction =
            reduction("total", extremes.write().range(index, 1)?).initialize_to_identity();
        queue.parallel_for(0, &kernel, (x.read(), reduction))?;
    }
    assert_eq!(extremes.to_vec()?, [f32::INFINITY, f32::NEG_INFINITY]);
    Ok(())
}

fn ker_09_a_split_launch_reduces_once(device: &Device) -> Outcome {
    let kernel = Kernel::new(SUM)?.elementwise();
    for limits in ["workgroups=3", "binding=4K,allocation=8K"] {
        // The result is an element that the last invocation reads.
        let x = Buffer::from_slice(&[1f32; 9001])?;
        let total = Reduction::sum("total", x.read_write().range(9000, 1)?);
        Queue::new(&limited(device, limits)?)?.parallel_for(9001, &kernel, (x.read(), total))?;
        assert_eq!(x.to_vec()?[8999..], [1.0, 9002.0], "{limits}");
    }
    Ok(())
}

fn ker_09_a_function_combines_structs_beside_local_memory(device: &Device) -> Outcome {
    let kernel = Kernel::new(
        "override len: u32;
        struct Best { value: u32, index: u32, count: u32 }
        @group(0) @binding(0) var<storage> x: array<u32>;
        var<workgroup> tile: array<u32, len>;
        var<private> best: Best;
        var<private> sums: vec3u;
        fn better(a: Best, b: Best) -> Best {
            let first = a.value > b.value || (a.value == b.value && a.index < b.index);
            return Best(max(a.value, b.value), select(b.index, a.index, first), a.count + b.count);
        }
        @compute @workgroup_size(10, 6)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
            let index = id.y * 50 + id.x;
            tile[lane] = index;
            workgroupBarrier();
            let other = tile[59 - lane];
            best = better(best, Best(x[other], other, 1));
            sums += vec3(id.xy, 1);
        }",
    )?;
    let values: Vec<u32> = noise(18 * 50).map(|bits| bits >> 26).collect();
    let most = *values.iter().max().unwrap();
    let first = values.iter().position(|&value| value == most).unwrap() as u32;
    let x = Buffer::from_slice(&values)?;
    // The second length leaves room for only a few of a group's values at a time.
    let queue = Queue::new(&limited(device, "local_memory=16K")?)?;
    for len in [60, 4096 - 60] {
        let results = Buffer::from_slice(&[[7u32; 3]; 4])?;
        let best = Reduction::with_function(
            "best",
            "better",
            [0, u32::MAX, 0],
            results.write().range(1, 1)?,
        );
        let sums = Reduction::sum("sums", results.write().range(2, 1)?);
        let arguments = (best.initialize_to_identity(), x.read(), sums);
        queue.parallel_for(
            NdRange::new([18, 50], [6, 10]),
            &kernel.with_constant("len", len)?,
            arguments,
        )?;
        let sums = [18 * 1225 + 7, 50 * 153 + 7, 907];
        assert_eq!(
            results.to_vec()?,
            [[7; 3], [most, first, 900], sums, [7; 3]]
        );
    }
    Ok(())
}
