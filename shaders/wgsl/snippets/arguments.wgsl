{# The arguments of a user's snippets, whose own names all start with `wycl_`.

   Their accesses to array 3 are turned into calls of `length3`, `read3` and `write3`. An atomic
   operation, or a write to part of an element, goes to `array3[locate3(index)]` unless that is
   stray. naga orders functions by their first mention, so this comes before all that calls a snippet. #}
{% from "common/storage.wgsl" import input, output %}
{% from "snippets/words.wgsl" import from_words %}
{% include "common/half.wgsl" %}

{% if has_f64 %}
// `scalar::parse` gives these their bodies.
fn from_bits_f64(bits: vec2u) -> f64 { return f64(); }
fn to_bits_f64(x: f64) -> vec2u { return vec2u(); }
{% endif %}

var<private> is_in_output: bool;

fn take_values() {
    wycl_user_N = params.count;
    {% for value in values %}
    wycl_user_{{ value.name }} = {{ from_words(value.scalar, "params.value" ~ loop.index0 ~ "word", 0) }};
    {% endfor %}
}

{% for array in arrays %}
{% set n = array.number %}
{% set name = "array" ~ n %}
{% set element = "wycl_Element" ~ n %}
{% set width = array.width %}
{% set stored = "u32" if width < 4 else "vec4<" ~ element ~ ">" if array.in_quads else element %}
fn length{{ n }}() -> u32 {
    return params.len{{ n }};
}

fn locate{{ n }}(index: u32) -> u32 {
    return select(0xffffffffu, params.origin{{ n }} + index, index < params.len{{ n }});
}

{% if array.has_atomics %}
@group(0) @binding({{ array.binding }}) var<storage, read_write> {{ name }}: array<{{ element }}>;
{% else %}
{{ output(width, stored, name, array.binding) if array.is_written else input(name, array.binding, width, stored) }}
{% if array.has_snapshot %}
{{ input("snapshot" ~ n, array.binding + 1, width, stored) }}
{% endif %}

{% if width < 4 %}
fn widen{{ n }}(bits: u32) -> {{ element }} {
    {% if array.format == "f16" %}
    return from_half(bits);
    {% elif array.format == "bf16" %}
    return bitcast<f32>(bits << 16u);
    {% else %}
    return {{ element }}(bits << {{ 32 - 8 * width }}u) >> {{ 32 - 8 * width }}u;
    {% endif %}
}

fn narrow{{ n }}(value: {{ element }}) -> u32 {
    {% if array.format == "f16" %}
    return to_half(value);
    {% elif array.format == "bf16" %}
    let bits = bitcast<u32>(value);
    return select(bits + 0x7fffu + ((bits >> 16u) & 1u), bits | 0x400000u, (bits & 0x7fffffffu) > 0x7f800000u) >> 16u;
    {% else %}
    return u32(value) & {{ 256 ** width - 1 }}u;
    {% endif %}
}
{% endif %}
{% set widen = "widen" ~ n if width < 4 else "" %}
{% set narrow = "narrow" ~ n if width < 4 else "" %}

{% if not array.in_quads %}
fn fetch{{ n }}(index: u32) -> {{ element }} {
    {% if array.changes %}
    if index >= params.len{{ n }} {
        return {{ element }}();
    }
    {% if array.has_snapshot %}
    var value: {{ element }};
    if is_in_output {
        value = {{ widen }}(load_{{ name }}(params.origin{{ n }} + index));
    } else {
        value = {{ widen }}(load_snapshot{{ n }}(index));
    }
    {% else %}
    let value = {{ widen }}(load_{{ name }}(params.origin{{ n }} + index));
    {% endif %}
    {% else %}
    // Redirected rather than guarded, so that several loads are in flight together.
    let value = {{ widen }}(load_{{ name }}(params.origin{{ n }} + select(0u, index, index < params.len{{ n }})));
    {% if not array.is_numeric %}
    if index >= params.len{{ n }} {
        return {{ element }}();
    }
    {% endif %}
    {% endif %}
    {% if array.format == "u8x4" %}
    return select(0u, value, index < params.len{{ n }}) & select(~0u, params.tail{{ n }}, index + 1u == params.len{{ n }});
    {% elif array.is_numeric %}
    return select({{ element }}(), value, index < params.len{{ n }});
    {% else %}
    return value;
    {% endif %}
}

{% if array.is_written %}
fn put{{ n }}(index: u32, value: {{ element }}) {
    if index < params.len{{ n }} {
        store_{{ name }}(params.origin{{ n }} + index, {{ narrow }}(value));
    }
}
{% endif %}
{% endif %}

{% if array.is_own %}
{% include "snippets/own.wgsl" %}
{% else %}
fn read{{ n }}(index: u32) -> {{ element }} {
    return fetch{{ n }}(index);
}

{% if array.is_written %}
fn write{{ n }}(index: u32, value: {{ element }}) {
    put{{ n }}(index, value);
}
{% endif %}
{% endif %}
{% endif %}

{% endfor %}
