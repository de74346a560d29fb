// Counts the digits of each tile. The counts of a row are laid out by digit, then by tile.
{% from "common/launch.wgsl" import entry_point %}
{% include "array/key.wgsl" %}

@group(0) @binding(0) var<storage, read_write> counts: array<u32>;
@group(0) @binding(1) var<storage> src: array<Bits>;

var<workgroup> histogram: array<atomic<u32>, 256>;

{% call entry_point(threads) %}
    let row = group / params.tiles;
    let tile = group % params.tiles;
    let first = tile * {{ threads * items }}u + thread;
    {% for i in range(items) %}
    let value{{ i }} = src[params.src_origin + row * params.len + min(first + {{ i * threads }}u, params.len - 1u)];
    {% endfor %}
    for (var d = thread; d < 256u; d += {{ threads }}u) {
        atomicStore(&histogram[d], 0u);
    }
    workgroupBarrier();
    {% for i in range(items) %}
    if first + {{ i * threads }}u < params.len {
        atomicAdd(&histogram[digit(value{{ i }})], 1u);
    }
    {% endfor %}
    workgroupBarrier();
    for (var d = thread; d < 256u; d += {{ threads }}u) {
        counts[params.counts_origin + (row * 256u + d) * params.tiles + tile] = atomicLoad(&histogram[d]);
    }
{% endcall %}
