//! Kernels at and past the device's limits.

use wycl_cpu::{Engine, Error, Options};

use crate::support::{Buffer, compile, dispatch, expect_with, kernel};

fn refusal(source: &str) -> String {
    match compile(source, Options::default()) {
        Err(Error::Unsupported(text)) => text,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_missing_feature_is_named() {
    let texture = kernel(
        "@group(0) @binding(1) var t: texture_2d<u32>;",
        1,
        "out[0] = textureLoad(t, vec2(0), 0).x;",
    );
    assert_eq!(
        refusal(&texture),
        "kernel `test`: the CPU device does not support textures"
    );
    assert!(refusal(&kernel("override n = 1u;", 1, "out[0] = n;")).contains("overrides"));
    assert!(refusal(&kernel("", 1025, "")).contains("1024 invocations"));
}

#[test]
fn a_call_tree_that_doubles_at_each_level_compiles() {
    let mut functions = String::from("fn f0(x: u32) -> u32 { return x + 1; }");
    for level in 1..=200 {
        let below = level - 1;
        functions += &format!(
            "fn f{level}(x: u32) -> u32 {{ if x % 2 == 0 {{ return f{below}(x + 1); }} return f{below}(x + 3); }}"
        );
    }
    expect_with(&[2], &functions, "out[i] = f200(2 * i);", |i| 2 * i + 401);
}

#[test]
fn a_long_chain_of_calls_runs_on_a_small_stack() {
    let link = |level| {
        format!(
            "fn f{level}(x: u32) -> u32 {{ return f{}(x) + 1; }}",
            level - 1
        )
    };
    let functions =
        "fn f0(x: u32) -> u32 { return x; }".to_owned() + &(1..=3000).map(link).collect::<String>();
    let source = kernel(&functions, 1, "out[0] = f3000(7);");
    let on_stack = |bytes| std::thread::Builder::new().stack_size(bytes);
    let compiling = on_stack(64 << 20).spawn(move || compile(&source, Options::default()));
    let kernel = compiling.unwrap().join().unwrap().unwrap();
    let running = on_stack(64 << 10).spawn(move || {
        let mut out = [Buffer::zeros(4)];
        dispatch(&Engine::new(), &kernel, &mut out, [1; 3]).map(|()| out)
    });
    assert_eq!(
        running.unwrap().join().unwrap(),
        Ok([Buffer::of(&[3007u32])])
    );
}

#[test]
fn large_private_arrays_run_in_slices_or_are_refused() {
    let body = "var a: array<u32, 20000>; a[i * 5] = i; out[i] = a[i * 5] + a[i * 5 + 1];";
    expect_with(&[1000], "", body, |i| i);
    let huge = "var a: array<u32, 1000000>; a[i] = 1; workgroupBarrier(); out[i] = a[l];";
    assert!(
        refusal(&kernel("", 1024, huge)).contains("private memory in each of 1024 invocations")
    );
}
