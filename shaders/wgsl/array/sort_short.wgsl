// Sorts short rows: each invocation counts the elements that come before its own.
{% from "common/launch.wgsl" import entry_point %}
{% include "array/key.wgsl" %}

@group(0) @binding(0) var<storage, read_write> dst: array<Bits>;
@group(0) @binding(1) var<storage> src: array<Bits>;
{% if has_indices %}
@group(0) @binding(2) var<storage, read_write> dst_indices: array<u32>;
{% endif %}

{% call entry_point(threads) %}
    let slot = group * {{ threads }}u + thread;
    if slot >= params.rows * params.len {
        return;
    }
    let own = slot % params.len;
    let row = slot - own;
    let value = src[params.src_origin + slot];
    let mine = key(value);
    var place = row;
    for (var i = 0u; i < params.len; i++) {
        let other = key(src[params.src_origin + row + i]);
        place += u32(select(other.y < mine.y, select(other.x < mine.x, i < own, other.x == mine.x), other.y == mine.y));
    }
    dst[params.dst_origin + place] = value;
    {% if has_indices %}
    dst_indices[params.dst_indices_origin + place] = own;
    {% endif %}
{% endcall %}
