"""Snippets and calls that `wycl.algorithms` refuses."""

import pytest
from test_algorithms import SUM

import wycl
import wycl.tensor as xp
from wycl.algorithms import Elementwise, GenericScan, Reduction, copy_if, radix_sort, unique

GOOD = {
    **SUM,
    "dtype": "i32",
    "arguments": "src: array<i32>, dst: array<i32>, k: i32",
    "preamble": "fn mark() -> i32 { dst[0] = 1; return 1; }",
}
DOUBLING = "fn g0() {}" + "".join(f"fn g{k + 1}() {{ g{k}(); g{k}(); }}\n" for k in range(20))


@pytest.mark.parametrize(
    ("parameter", "text", "line", "column", "words"),
    [
        ("input_expr", "src[i] + foo", 1, 10, "`foo`"),
        ("input_expr", "src[i] +", 1, 9, "expected expression"),
        ("input_expr", "src[i] + 1.5", 1, 10, "literal"),
        ("input_expr", "src[i] && true", 1, 1, "operands"),
        ("input_expr", "i32(k > src)", 1, 9, "needs an index"),
        ("input_expr", " ", 1, 1, "there is none"),
        ("input_expr", "2 * mark()", 1, 5, "writes to `dst`"),
        ("input_expr", "i > 0 ? 1 : 0", 1, 7, "select"),
        ("scan_expr", "a + f32(b)", 1, 1, r"type i32.*type f32"),
        ("scan_expr", "a + i", 1, 5, "`i`"),
        ("neutral", "vec2(1, 2)", 1, 1, "cannot cast"),
        ("is_segment_start_expr", "a > item", 1, 5, "`item`"),
        ("output_statement", "\ufefflet é = 1;\r\n  dst[i] = é + itm;", 2, 16, "`itm`"),
        ("output_statement", "dst[i] = item; k = 3;", 1, 16, "by value"),
        ("output_statement", "N += 1;", 1, 1, "constant"),
        ("dtype", "int", 1, 1, "`int`"),
        ("dtype", "array<i32, 65>", 1, 1, "limit of 256"),
        ("arguments", "__global int *src", 1, 1, "name: type"),
        ("arguments", "src: array<i32>, dst: array<int>", 1, 29, "`int`"),
        ("arguments", "src: array<i32>, item: f32", 1, 18, "rename"),
        ("arguments", "dst: array<i32>, dst: f32", 1, 18, "redefinition"),
        ("arguments", "src: array<bool>", 1, 12, "array<u8>"),
        ("preamble", "\nfn f() -> i32 { return 1.5; }", 2, 24, "convert"),
        # Leaving its place, and reaching the kernel around it.
        ("input_expr", "1)); } fn f() -> i32 { return ((1", 1, 2, "closes no bracket"),
        ("input_expr", "1; dst[0] = 1", 1, 2, "no place in an expression"),
        ("input_expr", "1 /* /* */", 1, 3, "never closed"),
        ("output_statement", "}} fn f() {{", 1, 1, "closes no bracket"),
        ("output_statement", "if true { // }", 1, 9, "never closed"),
        ("output_statement", "slots[0] = 1;", 1, 1, "`slots`"),
        ("output_statement", "_ = params.count;", 1, 5, "`params`"),
        ("output_statement", "_ = wycl_input(0);", 1, 5, "prefix"),
        ("output_statement", "workgroupBarrier();", 1, 1, "barriers"),
        ("output_statement", "_ = subgroupAdd(1);", 1, 1, "subgroups"),
        ("dtype", "i32; var<private> x: i32", 1, 4, "no place"),
        ("preamble", "fn f()", 1, 7, "expected"),
        ("preamble", "alias u32 = f32;", 1, 7, "has a use"),
        ("preamble", "var<workgroup> w: u32;", 1, 16, "as arguments"),
        ("preamble", "@group(0) @binding(0) var<storage> s: u32;", 1, 36, "as arguments"),
        ("preamble", "@compute @workgroup_size(1) fn main() {}", 1, 32, "as arguments"),
        # The limits of kernels.
        pytest.param("input_expr", "(" * 5000 + "1" + ")" * 5000, 1, r"\d+", "1024", id="deep"),
        pytest.param("input_expr", "k+" * 5000 + "k", 1, r"\d+", "1024", id="long"),
        pytest.param("output_statement", "{" * 300 + "}" * 300, 1, r"\d+", "200", id="blocks"),
        pytest.param("preamble", DOUBLING, r"\d+", r"\d+", "inlined", id="calls"),
        ("output_statement", "var big: array<i32, 9000>; big[i] = 1;", 1, r"\d+", "32768"),
    ],
)
def test_an_error_names_the_parameter_and_the_place(parameter, text, line, column, words):
    pattern = f"^{parameter}, line {line}, column {column}: .*{words}"
    with pytest.raises(wycl.BuildError, match=pattern) as raised:
        GenericScan(**{**GOOD, parameter: text})
    assert "wycl_" not in str(raised.value) or "wycl_" in text


def test_the_other_algorithms_name_their_own_parameters():
    x = xp.zeros(3, dtype="int32", device="host")
    for parameter, build in {
        "operation": lambda: Elementwise("x: array<i32>", "x[i] = oops;"),
        "map_expr": lambda: Reduction("i32", "0", "a + b", "x[i] + oops", "x: array<i32>"),
        "reduce_expr": lambda: Reduction("i32", "0", "1 + a +oops", "1", ""),
        "predicate": lambda: copy_if(x, "ary[i]>oops"),
        "is_equal_expr": lambda: unique(x, "a == b+oops"),
    }.items():
        with pytest.raises(wycl.BuildError, match=f"^{parameter}, line 1, column 8: .*`oops`"):
            build()
    with pytest.raises(wycl.BuildError, match="operation has 2000000 bytes"):
        Elementwise("x: array<i32>", " " * 2_000_000)


def test_arguments_that_do_not_fit():
    scan, x = GenericScan(**GOOD), xp.zeros(6, dtype="int32", device="host")
    pairs = Elementwise("x: array<vec2i>, y: array<i32>", "x[i].x = 1; y[i] = 1;")
    for call, words in [
        (lambda: scan(x, x), r"GenericScan\(src: array<i32>, .*takes 3 arguments, not 2"),
        (lambda: scan(xp.astype(x, "int64"), x, 1), "`src: array<i32>` holds i64"),
        (lambda: scan(x, 1, 1), "`dst: array<i32>` is a number"),
        (lambda: scan(x, x, x), "`k: i32` is an array"),
        (lambda: scan(x, x, 1.5), "no integer"),
        (lambda: scan(x, x, 2**31), "cannot hold"),
        (lambda: pairs(x[:3], x[3:]), "12 bytes"),
        (lambda: pairs(x[:4], x[3:]), "`x` and `y` are both written"),
        (lambda: Elementwise("k: i32", "")(1, size=1), "got none"),
    ]:
        with pytest.raises(wycl.KernelArgumentError, match=words):
            call()
    for call, words in [
        (lambda: scan(x, x, 1, size=-1), "size is a count"),
        (lambda: scan(x, x, 1, size=2**31), "at most 2147483647"),
        (lambda: scan(x, xp.broadcast_to(x[0], (6,)), 1), "share positions"),
        (lambda: radix_sort(xp.reshape(x, (2, 3))), "vector of keys"),
        (lambda: radix_sort(x, x[1:]), "each of 6 keys"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.raises(TypeError, match="wycl array"):
        scan([1, 2], x, 1)
    with pytest.raises(TypeError, match="a name and a value"):
        copy_if(x, "true", [3])
