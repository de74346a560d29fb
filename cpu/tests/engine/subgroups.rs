//! Subgroup and quad operations.

use crate::support::{Buffer, expect_with, run};

/// The invocations that satisfy `active` in the subgroup of `i`, with workgroups of `size`.
fn members(i: u32, size: u32, active: fn(u32) -> bool) -> impl Iterator<Item = u32> {
    let first = i - i % size % 32;
    (first..(first + 32).min((i / size + 1) * size)).filter(move |&j| active(j))
}

#[test]
fn collectives_combine_the_active_lanes() {
    type Oracle = fn(u32, Vec<u32>) -> u32;
    let cases: &[(&str, Oracle)] = &[
        ("subgroupAdd(i)", |_, all| all.iter().sum()),
        ("subgroupAdd(2u)", |_, all| 2 * all.len() as u32),
        (
            "u32(subgroupInclusiveAdd(vec2(0.0, f32(i))).y)",
            |i, all| all.iter().filter(|&&j| j <= i).sum(),
        ),
        ("u32(subgroupExclusiveAdd(u64(i) << 32) >> 32)", |i, all| {
            all.iter().filter(|&&j| j < i).sum()
        }),
        ("u32(subgroupExclusiveMul(2.0f))", |i, all| {
            1 << all.iter().filter(|&&j| j < i).count()
        }),
        ("subgroupMul(i | 1)", |_, all| {
            all.iter().fold(1, |p, j| p.wrapping_mul(j | 1))
        }),
        ("u32(-subgroupMin(-i32(i)))", |_, all| all[all.len() - 1]),
        ("subgroupMax(i % 13)", |_, all| {
            all.iter().fold(0, |m, j| m.max(j % 13))
        }),
        ("subgroupAnd(i) + subgroupOr(i)", |_, all| {
            all.iter().fold(!0, |a, j| a & j) + all.iter().fold(0, |a, j| a | j)
        }),
        ("subgroupXor(i)", |_, all| all.iter().fold(0, |a, j| a ^ j)),
        (
            "u32(subgroupAny(i == 40)) + 2 * u32(subgroupAll(i > 5))",
            |_, all| u32::from(all.contains(&40)) + 2 * u32::from(all[0] > 5),
        ),
        ("subgroupBroadcastFirst(i)", |_, all| all[0]),
        ("countOneBits(subgroupBallot(i % 2 == 0).x)", |_, all| {
            all.iter().filter(|&j| j % 2 == 0).count() as u32
        }),
    ];
    let active = |i| i % 3 != 0;
    for (expression, oracle) in cases {
        for size in [20, 64, 100] {
            let body = format!("if i % 3 != 0 {{ out[i] = {expression}; }}");
            expect_with(&[size], "", &body, |i| match active(i) {
                true => oracle(i, members(i, size, active).collect()),
                false => 0,
            });
        }
    }
}

#[test]
fn shuffles_read_the_lane_they_name() {
    type Oracle = fn(u32) -> u32;
    let cases: &[(&str, Oracle)] = &[
        ("subgroupBroadcast(i, 5u)", |i| i / 32 * 32 + 5),
        ("subgroupShuffle(i, 31 - l % 32)", |i| i ^ 31),
        ("u32(subgroupShuffleXor(u64(i) << 32, 9u) >> 32)", |i| i ^ 9),
        ("select(0, subgroupShuffleUp(i, 3u), l % 32 >= 3)", |i| {
            if i % 32 >= 3 { i - 3 } else { 0 }
        }),
        ("select(0, subgroupShuffleDown(i, 3u), l % 32 < 29)", |i| {
            if i % 32 < 29 { i + 3 } else { 0 }
        }),
        ("quadBroadcast(i, 2u)", |i| i / 4 * 4 + 2),
        ("quadSwapX(i)", |i| i ^ 1),
        ("quadSwapY(i)", |i| i ^ 2),
        ("quadSwapDiagonal(i)", |i| i ^ 3),
        ("subgroupBallot(l % 32 == 7).x", |_| 128),
    ];
    for (expression, oracle) in cases {
        expect_with(&[32, 1024], "", &format!("out[i] = {expression};"), oracle);
    }
}

#[test]
fn subgroups_are_runs_of_32_local_indices() {
    let source = "@group(0) @binding(0) var<storage, read_write> out: array<vec4u>;
        @compute @workgroup_size(70) fn main(
            @builtin(global_invocation_id) id: vec3u, @builtin(subgroup_id) subgroup: u32,
            @builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32,
            @builtin(num_subgroups) count: u32,
        ) { out[id.x] = vec4(subgroup, lane, size, count); }";
    let expected: Vec<_> = (0..140u32)
        .map(|i| [i % 70 / 32, i % 70 % 32, 32, 3])
        .collect();
    assert_eq!(
        run(source, &[Buffer::zeros(16 * 140)], [2, 1, 1])[0],
        Buffer::of(&expected)
    );
}
