// One pass of a stable radix sort: orders a tile by one digit in workgroup memory, then writes each
// digit's run to the place that the scanned counts give. A team is 32 invocations.
{% from "common/launch.wgsl" import entry_point %}
{% include "array/key.wgsl" %}
{% set teams = threads // 32 %}

@group(0) @binding(0) var<storage, read_write> dst: array<Bits>;
@group(0) @binding(1) var<storage> src: array<Bits>;
@group(0) @binding(2) var<storage> starts: array<u32>;
{% if has_indices %}
@group(0) @binding(3) var<storage, read_write> dst_indices: array<u32>;
@group(0) @binding(4) var<storage> src_indices: array<u32>;
{% endif %}

var<workgroup> counts: array<u32, {{ teams * 256 }}>;
var<workgroup> totals: array<u32, 256>;
var<workgroup> sixteens: array<u32, 16>;
// What takes a place in the ordered tile to one in the row, for each digit.
var<workgroup> bases: array<u32, 256>;
// First the lanes of each team that hold each digit, then the ordered tile.
var<workgroup> exchange: array<atomic<u32>, {{ threads * items }}>;
{% set team_barrier = "subgroupBarrier()" if teams_are_subgroups else "workgroupBarrier()" %}

// How many earlier elements of the team have the digit `d`. All invocations call it together.
fn rank(d: u32, team: u32, lane: u32) -> u32 {
    let cell = team * 256u + d;
    atomicOr(&exchange[cell], 1u << lane);
    {{ team_barrier }};
    let peers = atomicLoad(&exchange[cell]);
    let earlier = counts[cell];
    let before = countOneBits(peers & ((1u << lane) - 1u));
    {{ team_barrier }};
    if before == 0u {
        counts[cell] = earlier + countOneBits(peers);
        atomicStore(&exchange[cell], 0u);
    }
    {{ team_barrier }};
    return earlier + before;
}

{# Moves one word of each element to the invocation that has its place in the ordered tile. #}
{% macro reorder(source, suffix, result) %}
    workgroupBarrier();
    {% for i in range(items) %}
    atomicStore(&exchange[place{{ i }}], {{ source }}{{ i }}{{ suffix }});
    {% endfor %}
    workgroupBarrier();
    {% for i in range(items) %}
    let {{ result }}{{ i }} = atomicLoad(&exchange[{{ i * threads }}u + thread]);
    {% endfor %}
{% endmacro %}

{% call entry_point(threads, {"team": "subgroup_id", "lane": "subgroup_invocation_id"} if teams_are_subgroups else {}) %}
    {% if not teams_are_subgroups %}
    let team = thread / 32u;
    let lane = thread % 32u;
    {% endif %}
    let row = group / params.tiles;
    let tile = group % params.tiles;
    let tile_start = tile * {{ threads * items }}u;
    let first = tile_start + team * {{ 32 * items }}u + lane;
    {% for i in range(items) %}
    let value{{ i }} = src[params.src_origin + row * params.len + min(first + {{ 32 * i }}u, params.len - 1u)];
    {% endfor %}
    {% for i in range(256 // threads) %}
    let start{{ i }} = starts[params.counts_origin + (row * 256u + {{ i * threads }}u + thread) * params.tiles + tile];
    {% endfor %}
    {% for i in range(8) %}
    counts[{{ i * threads }}u + thread] = 0u;
    atomicStore(&exchange[{{ i * threads }}u + thread], 0u);
    {% endfor %}
    workgroupBarrier();

    // What lies past the row takes the last digit, and so the last places.
    {% for i in range(items) %}
    let digit{{ i }} = select(255u, digit(value{{ i }}), first + {{ 32 * i }}u < params.len);
    let rank{{ i }} = rank(digit{{ i }}, team, lane);
    {% endfor %}
    workgroupBarrier();

    for (var d = thread; d < 256u; d += {{ threads }}u) {
        totals[d] = {% for t in range(teams) %}counts[{{ t * 256 }}u + d]{{ ";" if loop.last else " + " }}{% endfor %}

    }
    workgroupBarrier();
    if thread < 16u {
        sixteens[thread] = {% for i in range(16) %}totals[16u * thread + {{ i }}u]{{ ";" if loop.last else " + " }}{% endfor %}

    }
    workgroupBarrier();
    {% for i in range(256 // threads) %}
    {
        let d = {{ i * threads }}u + thread;
        var place = 0u;
        for (var j = 0u; j < 15u; j++) {
            place += select(0u, sixteens[j], j < d / 16u) + select(0u, totals[d / 16u * 16u + j], j < d % 16u);
        }
        bases[d] = start{{ i }} - place;
        for (var cell = d; cell < {{ teams * 256 }}u; cell += 256u) {
            let count = counts[cell];
            counts[cell] = place;
            place += count;
        }
    }
    {% endfor %}
    workgroupBarrier();

    {% for i in range(items) %}
    let place{{ i }} = counts[team * 256u + digit{{ i }}] + rank{{ i }};
    {% endfor %}
    {% if size == 8 %}
{{ reorder("value", ".x", "low") }}
{{ reorder("value", ".y", "high") }}
    {% else %}
{{ reorder("value", "", "low") }}
    {% endif %}
    {% if has_indices %}
    {% for i in range(items) %}
    var index{{ i }} = first + {{ 32 * i }}u;
    if params.reads_indices != 0u {
        index{{ i }} = src_indices[params.src_indices_origin + row * params.len + min(index{{ i }}, params.len - 1u)];
    }
    {% endfor %}
{{ reorder("index", "", "moved") }}
    {% endif %}
    {% for i in range(items) %}
    if tile_start + {{ i * threads }}u + thread < params.len {
        let value = Bits(low{{ i }}{{ ", high" ~ i if size == 8 }});
        let at = row * params.len + bases[digit(value)] + {{ i * threads }}u + thread;
        dst[params.dst_origin + at] = value;
        {% if has_indices %}
        dst_indices[params.dst_indices_origin + at] = moved{{ i }};
        {% endif %}
    }
    {% endfor %}
{% endcall %}
