//! Control flow, functions and built-in values.

use crate::support::{Buffer, expect, run};

#[test]
fn branches_diverge_and_join() {
    let body = "var x = 1u;
        if i % 3 == 0 { x = 10; } else if i < 40 { x += i; if i == 5 { return; } } else { x *= 2; }
        out[i] = x + 1;";
    expect("", body, |i| match i {
        _ if i % 3 == 0 => 11,
        5 => 0,
        0..40 => i + 2,
        _ => 3,
    });
}

#[test]
fn loops_break_and_continue_for_each_lane() {
    let body = "var sum = 0u; var k = 0u;
        loop {
            if k == i % 11 { break; }
            if k % 2 == i % 2 { continue; }
            for (var j = 0u; j < k; j++) { var fresh: u32; fresh += j; sum += fresh + i; }
            continuing { k++; break if sum > 900; }
        }
        out[i] = sum * 16 + k;";
    expect("", body, |i| {
        let (mut sum, mut k) = (0, 0);
        while k != i % 11 && sum <= 900 {
            if k % 2 != i % 2 {
                sum += (0..k).map(|j| j + i).sum::<u32>();
            }
            k += 1;
        }
        sum * 16 + k
    });
}

#[test]
fn a_switch_in_a_loop_breaks_only_itself() {
    let body = "var x = 0u;
        for (var k = 0; k < 4; k++) {
            switch i32(i % 7) - k {
                case -1, 2: { x += 1; }
                case 3, default: { if i % 2 == 0 { break; } x += 100; }
                case 0: { continue; }
            }
            x *= 2;
        }
        out[i] = x;";
    expect("", body, |i| {
        (0..4).fold(0, |x, k| match (i % 7) as i32 - k {
            -1 | 2 => (x + 1) * 2,
            0 => x,
            _ => (x + 100 * (i % 2)) * 2,
        })
    });
}

#[test]
fn a_value_read_from_a_variable_survives_writes_to_it() {
    let body = "var v = vec2(i, 1u); let before = v.x;
        for (var k = 0u; k < 3 + i % 2; k++) { v = v.yx; v.x += before; }
        out[i] = v.x * 7 + v.y + before;";
    expect("", body, |i| {
        let (x, y) = (0..3 + i % 2).fold((i, 1), |(x, y), _| (y + i, x));
        x * 7 + y + i
    });
}

#[test]
fn functions_return_early_and_write_through_pointers_inlined_or_not() {
    // Deep nesting keeps a function from being inlined.
    for depth in [0, 60] {
        let padding = "{".repeat(depth) + "calls++;" + &"}".repeat(depth);
        let functions = format!(
            "var<private> calls = 5u;
            struct Pair {{ a: u32, b: vec2u }}
            fn root(n: u32) -> Pair {{
                {padding}
                for (var k = 0u; ; k++) {{ if k * k >= n {{ return Pair(k, vec2(n, 1)); }} }}
                return Pair();
            }}
            fn bump(p: ptr<function, u32>, by: u32) {{
                {padding}
                if by % 2 == 0 {{ return; }}
                *p += root(by).a;
            }}"
        );
        let body = "var x = 1u; var y = array(2u, 3u); let before = calls;
            if i % 3 > 0 { bump(&x, i); }
            bump(&y[i % 2], 9);
            out[i] = x + 100 * y[1] + 1000 * calls + 10000 * (root(i).b.x + root(4).a + before);";
        expect(&functions, body, |i| {
            let bumped = i % 3 > 0 && i % 2 == 1;
            let x = 1 + if bumped {
                f64::from(i).sqrt().ceil() as u32
            } else {
                0
            };
            let calls = 7 + u32::from(i % 3 > 0) + u32::from(bumped);
            x + 100 * (3 + 3 * (i % 2)) + 1000 * calls + 10000 * (i + 7)
        });
    }
}

#[test]
fn every_invocation_of_a_grid_gets_its_own_ids() {
    for (size, groups) in [
        ([1, 1, 1], [5, 3, 2]),
        ([3, 5, 2], [2, 7, 3]),
        ([16, 16, 4], [1, 2, 2]),
        ([8, 1, 1], [700, 3, 1]),
    ] {
        let source = format!(
            "struct Ids {{ @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u }}
            @group(0) @binding(0) var<storage, read_write> out: array<array<u32, 7>>;
            @compute @workgroup_size({}, {}, {})
            fn main(ids: Ids, @builtin(global_invocation_id) id: vec3u,
                    @builtin(local_invocation_index) index: u32, @builtin(num_workgroups) groups: vec3u) {{
                let all = groups * vec3u({0}, {1}, {2});
                out[id.x + all.x * (id.y + all.y * id.z)] =
                    array(ids.group.x, ids.group.y, ids.group.z, ids.local.x, ids.local.y, ids.local.z, index);
            }}",
            size[0], size[1], size[2]
        );
        let all: [u32; 3] = std::array::from_fn(|axis| size[axis] * groups[axis]);
        let ids = |n: u32| {
            let id = [n % all[0], n / all[0] % all[1], n / all[0] / all[1]];
            let [gx, gy, gz] = [0, 1, 2].map(|axis| id[axis] / size[axis]);
            let [x, y, z] = [0, 1, 2].map(|axis| id[axis] % size[axis]);
            [gx, gy, gz, x, y, z, x + size[0] * (y + size[1] * z)]
        };
        let expected: Vec<_> = (0..all.iter().product()).map(ids).collect();
        let out = run(&source, &[Buffer::zeros(28 * expected.len())], groups);
        assert!(out[0] == Buffer::of(&expected), "{size:?} x {groups:?}");
    }
}

#[test]
fn even_steps_that_wrap_or_cross_a_bound_are_followed_exactly() {
    let body = "let down = 70 - i; let wide = i * 0x01000001; let signed = i32(i + 0x7fffffc0);
        var sum = u32(down < 50) + 2 * u32(wide >= 0x40000000) + 4 * u32(signed > 0) + 8 * u32(i < down);
        if i > 40 { var table = array(1u, 2u, 3u); sum += 16 * table[min(i - 41, 2)] + i * i; }
        sum += min(i, 600) + u32(max(-90, i32(i) - 700) + 90) + select(5, i, arrayLength(&out) > 0);
        out[i] = sum + u32(bitcast<f32>(i + 0x7f7fffc0) > 3.402823e38);";
    expect("", body, |i| {
        let (down, wide) = (70u32.wrapping_sub(i), i.wrapping_mul(0x0100_0001));
        let flags = [down < 50, wide >= 0x4000_0000, i < 64, i < down];
        let sum: u32 = (0..)
            .zip(flags)
            .map(|(bit, flag)| u32::from(flag) << bit)
            .sum();
        let extra = if i > 40 {
            16 * (i - 40).min(3) + i * i
        } else {
            0
        };
        let extra = extra + i.min(600) + i.saturating_sub(610) + i;
        sum + extra + u32::from(f32::from_bits(i + 0x7f7f_ffc0) > 3.402_823e38)
    });
}
