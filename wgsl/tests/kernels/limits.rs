//! Source at and past each limit, from a caller with little stack.

use wycl_wgsl::limits::*;
use wycl_wgsl::{Error, Grid, Module};

use crate::support::*;
use crate::translation::translate;

fn on_small_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(128 << 10);
        thread.spawn_scoped(scope, work).unwrap().join().unwrap()
    })
}

fn module(declarations: &str, body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<f32>;\n{declarations}
        @compute @workgroup_size(1) fn main() {{ let x = data[1]; {body} }}"
    )
}

fn each(count: usize, item: impl Fn(usize, usize) -> String) -> String {
    (1..=count).map(|index| item(index, index - 1)).collect()
}

fn parse(source: &str) -> Result<(), Error> {
    on_small_stack(|| Module::parse(source).map(drop))
}

/// `source(within)` builds all the way, and `source(n)` names `limit` for each `n` of `past`.
fn check(source: impl Fn(usize) -> String, within: usize, past: &[usize], limit: impl ToString) {
    let text = source(within);
    let plan = on_small_stack(|| {
        plan(&launch(
            &kernel(&text, &[]),
            Grid::Single,
            &[floats(0, 0, 2)],
        ))
    });
    translate(&capable(), &plan.unwrap());
    for &count in past {
        assert_error!(parse(&source(count)), Build, &limit.to_string());
    }
}

#[test]
fn source_size() {
    let shortest = module("", "").len();
    check(
        |len| module(&" ".repeat(len - shortest), ""),
        SOURCE_BYTES,
        &[SOURCE_BYTES + 1],
        SOURCE_BYTES,
    );
}

#[test]
fn expression_depth() {
    let limit = EXPRESSION_DEPTH as usize;
    let sum = |terms| module("", &format!("data[0] = x{};", " + x".repeat(terms)));
    check(sum, limit - 8, &[limit + 1, 200_000], limit);
    let swizzles = |count| module("", &format!("data[0] = vec2(x){}.x;", ".yx".repeat(count)));
    check(swizzles, limit - 8, &[limit + 1, 300_000], limit);
    let lets = |count| {
        let chain = each(count, |this, last| format!("let x{this} = x{last} * x;"));
        module("", &format!("let x0 = x; {chain} data[0] = x{count};"))
    };
    check(lets, limit - 8, &[limit + 1, 3000], limit);
    let nested_sums = |depth| {
        let closing = format!("{})", "+x".repeat(900)).repeat(depth);
        module("", &format!("data[0] = {}x{closing};", "(".repeat(depth)))
    };
    check(nested_sums, 1, &[2, 150], limit);
    for opening in ["(", "-", "!", "[", "array<", "abs(", "*&"] {
        let source = module("", &format!("data[0] = {}x;", opening.repeat(100_000)));
        assert_error!(parse(&source), Build, "line 3");
    }
}

#[test]
fn block_depth() {
    let limit = BLOCK_DEPTH as usize;
    let chain = |arms| {
        each(arms, |arm, _| {
            format!(" else if x == {arm} {{ data[0] = {arm}; }}")
        })
    };
    check(
        |arms| {
            module(
                "",
                &format!("if x == 0 {{}}{0} if x == 0 {{}}{0}", chain(arms)),
            )
        },
        limit - 2,
        &[limit - 1, 10_000],
        limit,
    );
    let nested = |depth| {
        module(
            "",
            &format!(
                "{}{}",
                format!("if x == 0 {{}}{} else {{", chain(60)).repeat(depth),
                "}".repeat(depth)
            ),
        )
    };
    check(nested, 3, &[4, 100], limit);
    assert_error!(
        parse(&module("", &"{".repeat(500_000))),
        Build,
        &limit.to_string()
    );
}

#[test]
fn declarations() {
    let chain = |count| {
        let constants = each(count, |this, last| format!("const c{last} = c{this};"));
        module(
            &format!("{constants} const c{count} = 1.0;"),
            "data[0] = c0;",
        )
    };
    check(
        chain,
        DECLARATIONS - 3,
        &[DECLARATIONS - 2, 40_000],
        DECLARATIONS,
    );
}

#[test]
fn calls() {
    let calls = |depth, calls: &str| {
        let functions = each(depth, |this, last| {
            format!(
                "fn g{this}(x: f32) -> f32 {{ return {}; }}",
                calls.replace('f', &format!("g{last}"))
            )
        });
        module(
            &format!("fn g0(x: f32) -> f32 {{ return x; }} {functions}"),
            &format!("data[0] = g{depth}(x);"),
        )
    };
    let limit = CALL_DEPTH as usize;
    check(
        |depth| calls(depth, "f(x)"),
        limit - 1,
        &[limit, 4000],
        limit,
    );
    check(
        |depth| calls(depth, "f(f(x))"),
        10,
        &[20, 60],
        INLINED_OPERATIONS,
    );
}

#[test]
fn type_depth() {
    let nested = |depth| {
        let structs = each(depth, |this, last| {
            format!("struct S{this} {{ a: S{last} }}")
        });
        module(
            &format!("alias S0 = f32; {structs} var<private> s: S{depth};"),
            "_ = s;",
        )
    };
    let limit = TYPE_DEPTH as usize;
    check(nested, limit, &[limit + 1, 1000], limit);
}

#[test]
fn memory_of_an_invocation() {
    let words = INVOCATION_BYTES as usize / 4;
    let local = |len| {
        module(
            "",
            &format!("var a: array<f32, {len}>; data[0] = a[u32(x)];"),
        )
    };
    check(local, words, &[words + 1, 100_000], INVOCATION_BYTES);
    let both = |len| {
        let declarations = format!(
            "var<private> a: array<f32, {len}>;
            fn f(i: u32) -> f32 {{ var b: array<f32, {len}>; return a[i] + b[i]; }}"
        );
        module(&declarations, "data[0] = f(u32(x));")
    };
    check(both, words / 2, &[words / 2 + 1], INVOCATION_BYTES);
}

#[test]
fn length_of_a_function() {
    let stores = |count| module("", &"data[0] = x;".repeat(count));
    check(stores, 2000, &[BODY_TOKENS / 6, 80_000], BODY_TOKENS);
}

#[test]
fn expansion_of_names() {
    let doubling = |count| {
        each(count, |this, last| {
            format!("const a{this} = (array(a{last}, a{last}));")
        })
    };
    let read = |count| format!("data[0] = a{count}{};", "[u32(x)]".repeat(count));
    let global = |count| {
        module(
            &format!("{} const a0 = 1.0;", doubling(count)),
            &read(count),
        )
    };
    let local = |count| {
        module(
            "",
            &format!("const a0 = 1f; {} {}", doubling(count), read(count)),
        )
    };
    let shadowing = |count| {
        let scopes = "{ const a = array(a, a);".repeat(count);
        module(
            "const a = 1f;",
            &format!("{scopes} _ = a; {}", "}".repeat(count)),
        )
    };
    let structs = |count| {
        let structs = each(count, |this, last| {
            format!("struct S{this} {{ a: S{last}, b: S{last} }}")
        });
        module(&format!("alias S0 = f32; {structs}"), "")
    };
    for source in [
        &global as &dyn Fn(usize) -> String,
        &local,
        &shadowing,
        &structs,
    ] {
        check(source, 6, &[28, 100], EXPANDED_ELEMENTS);
    }
    let scalars = each(100, |this, last| {
        format!("const a{this} = max(a{last}, a{last});")
    });
    assert!(parse(&module(&format!("const a0 = 1; {scalars}"), "")).is_ok());
}
