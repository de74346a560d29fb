//! Checking mode. Every correct kernel of the other tests also runs under it.

use wycl_cpu::{Bytes, Engine, Error, Options};

use crate::support::{Buffer, CHECK, compile, dispatch, kernel};

const TILE: &str = "var<workgroup> tile: array<u32, 64>;";

fn check(declarations: &str, body: &str, groups: u32) -> Result<(), Error> {
    let kernel = compile(&kernel(declarations, 64, body), CHECK).unwrap();
    dispatch(
        &Engine::new(),
        &kernel,
        &mut [Buffer::zeros(512)],
        [groups, 1, 1],
    )
}

#[test]
fn a_race_names_the_word_and_both_invocations_with_their_lines() {
    let expected = "kernel `test`: data race on `tile[1]`
  write by invocation (1, 0, 0) [workgroup (0, 0, 0), local (1, 0, 0)] at line 6: tile[l] = i;
  read by invocation (0, 0, 0) [workgroup (0, 0, 0), local (0, 0, 0)] at line 7: out[i] = tile[l ^ 1];
Put a workgroupBarrier() between them, or use atomics.";
    let outcome = check(TILE, "tile[l] = i;\r\n  out[i] = tile[l ^ 1];", 1);
    assert_eq!(outcome, Err(Error::Race(expected.into())));
}

#[test]
fn a_stray_index_names_the_variable_the_invocation_and_the_line() {
    let expected = "kernel `test`: index 128 is out of range for a length of 128 in `out`
  write by invocation (127, 0, 0) [workgroup (1, 0, 0), local (63, 0, 0)] at line 6: out[i + 1] = 1;";
    assert_eq!(
        check("", "out[i + 1] = 1;", 2),
        Err(Error::OutOfRange(expected.into()))
    );
}

#[test]
fn stray_indices_are_found_in_every_kind_of_memory() {
    let outlined = format!(
        "fn fetch(p: ptr<function, u32>) -> u32 {{ {}{} return *p; }}",
        "{".repeat(60),
        "}".repeat(60)
    );
    for (declarations, body, expected) in [
        (
            TILE,
            "_ = tile[i32(l) - 1];",
            "index -1 is out of range for a length of 64 in `tile`",
        ),
        (
            "var<private> p: array<vec2u, 3>;",
            "p[l / 20][l / 62] = 1;",
            "index 3 is out of range for a length of 3 in `p`",
        ),
        (
            "",
            "var v: array<vec2u, 9>; v[l / 8][l] = 1;",
            "index 2 is out of range for a length of 2 in `v`",
        ),
        (
            "",
            "out[i] = vec3(i)[l];",
            "index 3 is out of range for a length of 3 in a value",
        ),
        (
            "const C = array(1u, 2u);",
            "out[i] = C[l];",
            "index 2 is out of range for a length of 2",
        ),
        (
            "var<workgroup> a: array<atomic<u32>, 5>;",
            "atomicAdd(&a[l], 1);",
            "atomic write by invocation (5,",
        ),
        (
            &outlined,
            "var a: array<u32, 9>; out[i] = fetch(&a[l]);",
            "index 9 is out of range for a length of 9 in `a`",
        ),
    ] {
        let outcome = check(declarations, body, 1);
        assert!(
            matches!(&outcome, Err(Error::OutOfRange(text)) if text.contains(expected)),
            "{body}: {outcome:?}"
        );
    }
    assert_eq!(
        check("", "let p = &out[i + 100]; if i < 28 { *p = 1; }", 1),
        Ok(())
    );
}

#[test]
fn only_the_right_barrier_orders_two_accesses() {
    for (first, barrier, second, races) in [
        (
            "tile[l] = 1;",
            "workgroupBarrier();",
            "_ = tile[63 - l];",
            false,
        ),
        (
            "tile[l] = 1;",
            "storageBarrier();",
            "_ = tile[63 - l];",
            true,
        ),
        (
            "tile[l] = 1;",
            "subgroupBarrier();",
            "_ = tile[l ^ 31];",
            false,
        ),
        (
            "tile[l] = 1;",
            "subgroupBarrier();",
            "_ = tile[l ^ 32];",
            true,
        ),
        (
            "_ = tile[0];",
            "subgroupBarrier();",
            "if l == 0 { tile[0] = 1; }",
            true,
        ),
        ("_ = tile[0];", "", "if l == 0 { tile[0] = 1; }", true),
        ("_ = tile[0];", "", "if l == 63 { tile[0] = 1; }", true),
        (
            "_ = workgroupUniformLoad(&tile[0]);",
            "",
            "if l == 0 { tile[0] = 1; }",
            false,
        ),
        ("out[i] = 1;", "storageBarrier();", "out[i ^ 1] = 2;", false),
        (
            "out[i] = 1;",
            "workgroupBarrier();",
            "out[i ^ 1] = 2;",
            true,
        ),
        ("out[i] = 1;", "", "out[i] += 2;", false),
        ("out[l] = 1;", "storageBarrier();", "", true),
        (
            "_ = out[0];",
            "storageBarrier();",
            "if i == 64 { out[0] = 1; }",
            true,
        ),
        ("if l > 0 {", "workgroupBarrier();", "}", true),
    ] {
        let outcome = check(TILE, &[first, barrier, second].concat(), 2);
        let as_expected = if races {
            matches!(outcome, Err(Error::Race(_)))
        } else {
            outcome.is_ok()
        };
        assert!(as_expected, "{first} {barrier} {second}: {outcome:?}");
    }
}

#[test]
fn overlapping_bindings_race_where_their_bytes_meet() {
    let source = kernel(
        "@group(0) @binding(1) var<storage> input: array<u32>;",
        4,
        "out[i] = input[i];",
    );
    let (kernel, mut memory) = (compile(&source, CHECK).unwrap(), Buffer::zeros(64));
    let whole = memory.bytes();
    for (shift, groups, races) in [(0, 2, false), (16, 1, false), (16, 2, true)] {
        let shifted = Bytes {
            start: whole.start.wrapping_add(shift),
            len: 32,
        };
        // SAFETY: both bindings lie within `memory`.
        let outcome =
            unsafe { Engine::new().dispatch(&kernel, &[whole, shifted], &[], [groups, 1, 1]) };
        assert_eq!(matches!(outcome, Err(Error::Race(_))), races, "{outcome:?}");
    }
}

#[test]
fn a_trusted_kernel_finds_nans_in_workgroup_memory() {
    let kernel = compile(
        &kernel(TILE, 1, "out[0] = tile[5];"),
        Options {
            trusted: true,
            ..CHECK
        },
    )
    .unwrap();
    let mut out = [Buffer::zeros(4)];
    dispatch(&Engine::new(), &kernel, &mut out, [1; 3]).unwrap();
    assert!(out[0].slice::<f32>()[0].is_nan());
}
