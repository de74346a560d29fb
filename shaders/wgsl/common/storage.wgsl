{# Buffers of elements of any width, as raw bits. Narrow elements are the low bits of a `u32`.
   `fused/ports.rs` looks for the comments around each. #}

{% macro bits(width) %}{{ {8: "vec2u", 16: "vec4u"}[width] if width > 4 else "u32" }}{% endmacro %}

{% macro extract(word, width) -%}
({{ word }} >> (at % {{ 4 // width }}u * {{ 8 * width }}u)) & {{ 256 ** width - 1 }}u
{%- endmacro %}

{# The bits of one of four adjacent elements of up to four bytes. #}
{% macro part(quad, width, lane) -%}
{% if width == 4 %}{{ quad }}[{{ lane }}]
{%- elif width == 2 %}({{ quad }}[{{ lane // 2 }}] >> {{ lane % 2 * 16 }}u) & 0xffffu
{%- else %}({{ quad }} >> {{ 8 * lane }}u) & 0xffu
{%- endif %}
{%- endmacro %}

{% macro quad_of(parts, width) -%}
{% set x, y, z, w = parts %}
{% if width == 4 %}vec4u({{ x }}, {{ y }}, {{ z }}, {{ w }})
{%- elif width == 2 %}vec2u({{ x }} | ({{ y }} << 16u), {{ z }} | ({{ w }} << 16u))
{%- else %}{{ x }} | ({{ y }} << 8u) | ({{ z }} << 16u) | ({{ w }} << 24u)
{%- endif %}
{%- endmacro %}

{# Declares the buffer `name` and `load_<name>`. `type` stands in for the bits of a wide element. #}
{% macro input(name, binding, width, type=none) %}
{% set type = type or bits(width) %}
// Binding {{ binding }}: {{ name }} of {{ type }}
@group(0) @binding({{ binding }}) var<storage> {{ name }}: array<{{ type }}>;

fn load_{{ name }}(at: u32) -> {{ type }} {
    {% if width < 4 %}
    return {{ extract(name ~ "[at / " ~ 4 // width ~ "u]", width) }};
    {% else %}
    return {{ name }}[at];
    {% endif %}
}
// End of binding {{ binding }}.
{% endmacro %}

{# Declares the writable buffer `name`, with `load_<name>` and `store_<name>`. #}
{% macro output(width, type=none, name="dst", binding=0) %}
{% set type = type or bits(width) %}
// Binding {{ binding }}: {{ name }} of {{ type }}
{% if width < 4 %}
// Other invocations may own the rest of a word.
@group(0) @binding({{ binding }}) var<storage, read_write> {{ name }}: array<atomic<u32>>;

// `bits` has none set outside `mask`.
fn store_{{ name }}_bits(word: u32, mask: u32, bits: u32) {
    if mask == 0xffffffffu {
        atomicStore(&{{ name }}[word], bits);
    } else if mask != 0u {
        atomicAnd(&{{ name }}[word], ~mask);
        atomicOr(&{{ name }}[word], bits);
    }
}

fn load_{{ name }}(at: u32) -> u32 {
    return {{ extract("atomicLoad(&" ~ name ~ "[at / " ~ 4 // width ~ "u])", width) }};
}

fn store_{{ name }}(at: u32, value: u32) {
    let shift = at % {{ 4 // width }}u * {{ 8 * width }}u;
    store_{{ name }}_bits(at / {{ 4 // width }}u, {{ 256 ** width - 1 }}u << shift, value << shift);
}
{% else %}
@group(0) @binding({{ binding }}) var<storage, read_write> {{ name }}: array<{{ type }}>;

fn load_{{ name }}(at: u32) -> {{ type }} {
    return {{ name }}[at];
}

fn store_{{ name }}(at: u32, value: {{ type }}) {
    {{ name }}[at] = value;
}
{% if width == 4 and type == "vec4u" %}

// Other invocations own no part of the vector.
fn store_{{ name }}_word(at: u32, word: u32) {
    {% for i in range(4) %}
    if at % 4u == {{ i }}u {
        {{ name }}[at / 4u].{{ "xyzw"[i] }} = word;
    }
    {% endfor %}
}
{% endif %}
{% endif %}
// End of binding {{ binding }}.
{% endmacro %}
