{# Between the bits of a stored element and an `Item`: `decode` and `encode`. #}
{% from "common/storage.wgsl" import bits %}
{% macro literal(value) -%}
{{ "vec2u(" ~ value % 2 ** 32 ~ "u, " ~ value // 2 ** 32 ~ "u)" if width == 8 else value ~ "u" }}
{%- endmacro %}
{% set sign = 2 ** (8 * width - 1) %}
{# WGSL has no cast between `f64` and words, so it is stored as itself. #}
alias Bits = {{ "f64" if item == "f64" else bits(width) }};

{% if op == "max" %}
// Minimum and maximum are both the maximum of unsigned keys. That is exact for subnormals, and
// keeps NaN away from float comparisons, which drivers may compile as if it never occurred.
const ALL = {{ literal(2 * sign - 1) }};
const SIGN = {{ literal(sign) }};
{% endif %}
{% if op == "max" and is_float %}
{% set infinity = sign - 2 ** {2: 10, 4: 23, 8: 52}[width] %}
const INFINITY = {{ literal(infinity) }};
const NAN = {{ literal(infinity + (sign - infinity) // 2) }};
const NEGATION = {{ "SIGN" if is_reversed else "Bits()" }};

fn decode(bits: Bits) -> Item {
    let value = bits ^ NEGATION;
    let key = value ^ select(SIGN, ALL, {{ "any" if width == 8 }}((value & SIGN) != Bits()));
    let is_nan = {{ "any" if width == 8 }}(combine(bits & ~SIGN, INFINITY) != INFINITY);
    return select(key, ALL, is_nan);
}

fn encode(item: Item) -> Bits {
    // The identity lies below the key of every number, and stands for an infinity.
    let key = combine(item, (INFINITY | SIGN) ^ ALL);
    let value = key ^ select(ALL, SIGN, {{ "any" if width == 8 }}((key & SIGN) != Bits()));
    return select(value ^ NEGATION, NAN, {{ "all" if width == 8 }}(key == ALL));
}
{% elif op == "max" %}
const FLIP = {{ "SIGN" if is_signed else "Bits()" }}{{ " ^ ALL" if is_reversed }};

fn decode(bits: Bits) -> Item {
    return bits ^ FLIP;
}

fn encode(item: Item) -> Bits {
    return item ^ FLIP;
}
{% elif is_float and width == 2 %}

{% include "common/half.wgsl" %}

fn decode(bits: Bits) -> Item {
    return from_half(bits);
}

fn encode(item: Item) -> Bits {
    return to_half(item);
}
{% else %}

fn decode(bits: Bits) -> Item {
    return {{ "bitcast<f32>(bits)" if item == "f32" else "bits" }};
}

fn encode(item: Item) -> Bits {
    return {{ "bitcast<u32>(item)" if item == "f32" else "item" }}{{ " & " ~ literal(2 * sign - 1) if width < 4 }};
}
{% endif %}
