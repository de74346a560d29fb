{# Buffers of elements of any width, as raw bits. Narrow elements are the low bits of a `u32`. #}

{% macro bits(width) %}{{ {8: "vec2u", 16: "vec4u"}[width] if width > 4 else "u32" }}{% endmacro %}

{% macro extract(word, width) -%}
({{ word }} >> (at % {{ 4 // width }}u * {{ 8 * width }}u)) & {{ 256 ** width - 1 }}u
{%- endmacro %}

{# Declares the buffer `name` and `load_<name>`. `type` stands in for the bits of a wide element. #}
{% macro input(name, binding, width, type=none) %}
{% set type = type or bits(width) %}
@group(0) @binding({{ binding }}) var<storage> {{ name }}: array<{{ type }}>;

fn load_{{ name }}(at: u32) -> {{ type }} {
    {% if width < 4 %}
    return {{ extract(name ~ "[at / " ~ 4 // width ~ "u]", width) }};
    {% else %}
    return {{ name }}[at];
    {% endif %}
}
{% endmacro %}

{# Declares the buffer `dst` at binding 0, with `load_dst` and `store_dst`. #}
{% macro output(width, type=none) %}
{% set type = type or bits(width) %}
{% if width < 4 %}
// Other invocations may own the rest of a word.
@group(0) @binding(0) var<storage, read_write> dst: array<atomic<u32>>;

// `bits` has none set outside `mask`.
fn store_dst_bits(word: u32, mask: u32, bits: u32) {
    if mask == 0xffffffffu {
        atomicStore(&dst[word], bits);
    } else if mask != 0u {
        atomicAnd(&dst[word], ~mask);
        atomicOr(&dst[word], bits);
    }
}

fn load_dst(at: u32) -> u32 {
    return {{ extract("atomicLoad(&dst[at / " ~ 4 // width ~ "u])", width) }};
}

fn store_dst(at: u32, value: u32) {
    let shift = at % {{ 4 // width }}u * {{ 8 * width }}u;
    store_dst_bits(at / {{ 4 // width }}u, {{ 256 ** width - 1 }}u << shift, value << shift);
}
{% else %}
@group(0) @binding(0) var<storage, read_write> dst: array<{{ type }}>;

fn load_dst(at: u32) -> {{ type }} {
    return dst[at];
}

fn store_dst(at: u32, value: {{ type }}) {
    dst[at] = value;
}
{% endif %}
{% endmacro %}
