//! Storage, workgroup and private memory, and atomics.

use wycl_cpu::{Bytes, Engine, Options};

use crate::support::{Buffer, compile, engines, expect, expect_with, kernel, run, run_unchecked};

#[test]
fn composites_are_indexed_at_run_time() {
    let declarations = "const TABLE = array(5u, 7u, 11u);
        struct Row { flag: bool, cells: array<vec3u, 2> }
        var<private> rows: array<Row, 3>;";
    let body = "let v = vec3(i, 2 * i, 3 * i); let list = array(v, v + 1);
        rows[i % 3].cells[i % 2] = list[i / 2 % 2];
        rows[1].flag = i % 5 == 0;
        var m = mat2x2f(1, 2, 3, 4); m[i % 2][1] = 9;
        let copy = rows;
        out[i] = TABLE[i % 3] + v[i % 3] + copy[1].cells[i % 2].z + u32(copy[i % 2].flag) + u32(m[1].y);";
    expect(declarations, body, |i| {
        let cell = if i % 3 == 1 { 3 * i + i / 2 % 2 } else { 0 };
        [5, 7, 11][i as usize % 3]
            + (i % 3 + 1) * i
            + cell
            + u32::from(i % 10 == 5)
            + 4
            + 5 * (i % 2)
    });
}

#[test]
fn large_values_are_copied_passed_and_returned_whole() {
    let squares: Vec<_> = (0..300).map(|k| format!("{}u", k * k)).collect();
    for depth in [0, 60] {
        let declarations = format!(
            "const SQUARES = array({});
            struct Big {{ tag: u32, cells: array<u32, 300> }}
            fn change(big: Big, at: u32) -> Big {{
                {}{}
                if at % 2 == 0 {{ return big; }}
                var copy = big; copy.cells[at] = 1; return copy;
            }}",
            squares.join(","),
            "{".repeat(depth),
            "}".repeat(depth),
        );
        let body = "var big = Big(i, SQUARES); let k = i % 300; let before = big;
            big.cells[k] += 3;
            let first = change(big, k); let second = change(Big(), 1);
            out[i] = before.cells[k] + first.cells[k] + first.tag + second.cells[i % 3];";
        expect_with(&[1, 100], &declarations, body, |i| {
            let k = i % 300;
            k * k + if k % 2 == 0 { k * k + 3 } else { 1 } + i + u32::from(i % 3 == 1)
        });
    }
}

#[test]
fn structs_follow_the_layout_rules() {
    let source = "enable f16;
        struct Item { a: f16, v: vec3f, b: u32, m: mat2x3f, wide: u64 }
        struct List { count: u32, items: array<Item> }
        @group(0) @binding(0) var<storage, read_write> list: List;
        @compute @workgroup_size(20) fn main(@builtin(local_invocation_index) i: u32) {
            list.items[i] = Item(1, vec3f(2, 3, 4), i, mat2x3f(5, 6, 7, 8, 9, 10), u64(i) << 32);
            if i == 0 { list.count = arrayLength(&list.items); }
        }";
    let f = |value: u8| f32::from(value).to_bits();
    let mut expected = vec![20, !0, !0, !0];
    for i in 0..20 {
        expected.extend([0xffff_3c00, !0, !0, !0, f(2), f(3), f(4), i]);
        expected.extend([f(5), f(6), f(7), !0, f(8), f(9), f(10), !0, 0, i, !0, !0]);
    }
    expected.extend([!0; 19]);
    let mut out = run(source, &[Buffer::of(&vec![!0u32; expected.len()])], [1; 3]);
    assert_eq!(out[0].slice::<u32>(), expected);
}

#[test]
fn workgroup_memory_starts_as_zeros_and_is_shared_across_barriers() {
    let declarations = "var<workgroup> tile: array<u32, 100>; var<workgroup> total: atomic<u32>;";
    let body = "tile[l] += i; atomicAdd(&total, l);
        workgroupBarrier();
        for (var step = 64u; step > 0; step /= 2) {
            if l < step && l + step < 100 { tile[l] += tile[l + step]; }
            workgroupBarrier();
        }
        out[i] = workgroupUniformLoad(&tile[0]) + atomicLoad(&total);";
    expect_with(&[100], declarations, body, |i| i / 100 * 10_000 + 2 * 4950);
}

#[test]
fn stray_reads_give_zero_and_stray_writes_are_dropped() {
    let declarations =
        "var<workgroup> near: array<u32, 4>; var<workgroup> far: array<atomic<u32>, 4>;";
    let body = "var grid = array(array(1u, 2u), array(3u, 4u)); let v = vec2(5u, 6u);
        let stray = select(i32(i) + 4, -1 - i32(i), i % 2 == 0);
        grid[0][stray] = 9; grid[stray][0] = 9; near[stray] = 9; out[i + 40] = 9; out[i + 0x40000000] = 9;
        let zeros = grid[0][stray] + v[stray] + near[stray] + atomicAdd(&far[stray], 1) + out[i + 40]
            + out[u64(i) + (1lu << 32)] + near[i % 4] + atomicLoad(&far[i % 4]);
        out[i] = zeros + grid[1][0] + grid[0][i % 2];";
    let kernel = compile(&kernel(declarations, 64, body), Options::default()).unwrap();
    for engine in engines() {
        let mut memory = Buffer::of(&[7u32; 128]);
        let window = Bytes {
            start: memory.bytes().start.wrapping_add(16),
            len: 160,
        };
        // SAFETY: the window lies within `memory`.
        unsafe { engine.dispatch(&kernel, &[window], &[], [1; 3]) }.unwrap();
        let expected = (0..128).map(|i| if (4..44).contains(&i) { 4 + i % 2 } else { 7 });
        assert_eq!(memory.slice::<u32>(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn offsets_that_wrap_around_are_not_taken_for_a_run() {
    let source = kernel("", 16, "out[i - 1] = 1;");
    let mut out = run_unchecked(&source, &[Buffer::zeros(64)], [1; 3]);
    assert_eq!(out[0].slice::<u32>().iter().sum::<u32>(), 15);
}

#[test]
fn params_are_read_like_any_memory() {
    let declarations = "struct Params { base: u32, table: mat2x4f } var<immediate> params: Params;";
    let source = kernel(
        declarations,
        8,
        "out[i] = params.base + bitcast<u32>(params.table[i / 4][i % 4]);",
    );
    let kernel = compile(&source, Options::default()).unwrap();
    let (mut out, params) = (Buffer::zeros(32), [100, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8]);
    // SAFETY: `out` is borrowed for the whole call.
    unsafe { Engine::new().dispatch(&kernel, &[out.bytes()], &params, [1; 3]) }.unwrap();
    assert_eq!(out.slice::<u32>(), (101..=108).collect::<Vec<_>>());
}

#[test]
fn atomics_lose_no_update_across_threads() {
    let source = "struct Totals {
            wide: atomic<u64>, least: atomic<i64>, ticket: atomic<u32>, most: atomic<i32>, float: atomic<f32>,
            retried: atomic<u32>, bits: array<atomic<u32>, 4>, bins: array<atomic<i32>, 4>,
        }
        @group(0) @binding(0) var<storage, read_write> t: Totals;
        @group(0) @binding(1) var<storage, read_write> seen: array<atomic<u32>>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
            let i = id.x;
            atomicAdd(&t.wide, u64(i) << 20); atomicMin(&t.least, -(i64(i) << 20));
            atomicMax(&t.most, i32(i) - 5); atomicAdd(&t.float, 1.0); atomicSub(&t.bins[i % 4], 1);
            atomicOr(&t.bits[0], i); atomicXor(&t.bits[1], i * i); atomicAnd(&t.bits[2], i); atomicStore(&t.bits[3], 9);
            atomicAdd(&seen[i], atomicExchange(&seen[atomicAdd(&t.ticket, 1) + 32000], 1));
            while i % 16 == 0 {
                let old = atomicLoad(&t.retried);
                if atomicCompareExchangeWeak(&t.retried, old, old + 3).exchanged { break; }
            }
        }";
    let n = 32_000u32;
    let mut out = run(
        source,
        &[Buffer::zeros(64), Buffer::zeros(8 * n as usize)],
        [n / 64, 1, 1],
    );
    let last = i64::from(n - 1) << 20;
    assert_eq!(out[0].slice::<i64>()[..2], [last * i64::from(n) / 2, -last]);
    let (xor, bin) = (
        (0..n).fold(0, |xor, i| xor ^ (i * i)),
        (n / 4).wrapping_neg(),
    );
    let expected = [
        n,
        n - 6,
        (n as f32).to_bits(),
        n / 16 * 3,
        32_767,
        xor,
        0,
        9,
        bin,
        bin,
        bin,
        bin,
    ];
    assert_eq!(out[0].slice::<u32>()[4..], expected);
    assert!(
        (0..)
            .zip(out[1].slice::<u32>())
            .all(|(i, seen)| *seen == u32::from(i >= n))
    );
}

#[test]
fn a_workgroup_may_wait_for_an_earlier_one() {
    let source = "@group(0) @binding(0) var<storage, read_write> done: atomic<u32>;
        @compute @workgroup_size(1) fn main(@builtin(workgroup_id) group: vec3u) {
            while atomicLoad(&done) != group.x {}
            atomicStore(&done, group.x + 1);
        }";
    assert_eq!(
        run(source, &[Buffer::zeros(4)], [40, 1, 1])[0],
        Buffer::of(&[40u32])
    );
}

#[test]
fn vectors_of_four_move_whole_in_any_order() {
    for (index, oracle) in [
        ("i", (|i| i) as fn(u32) -> u32),
        ("199 - i", |i| 199 - i),
        ("i / 32", |i| i / 32),
        ("7", |_| 7),
    ] {
        let source = format!(
            "@group(0) @binding(0) var<storage> input: array<vec4u>;
            @group(0) @binding(1) var<storage, read_write> out: array<vec4u>;
            @compute @workgroup_size(100) fn main(@builtin(global_invocation_id) id: vec3u) {{
                let i = id.x;
                if i != 50 {{ out[select(i, i ^ 1, i >= 100)] = vec4(input[{index}].zyx, 9); }}
            }}"
        );
        let input: Vec<u32> = (0..800).collect();
        let expected = (0..200).map(|i| match 4 * oracle(if i >= 100 { i ^ 1 } else { i }) {
            _ if i == 50 => [0; 4],
            x => [x + 2, x + 1, x, 9],
        });
        let out = run(
            &source,
            &[Buffer::of(&input), Buffer::zeros(3200)],
            [2, 1, 1],
        );
        assert_eq!(out[1], Buffer::of(&expected.collect::<Vec<_>>()), "{index}");
    }
}
