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

var<workgroup> counts: array<atomic<u32>, {{ teams * 256 }}>;
var<workgroup> totals: array<u32, 256>;
var<workgroup> sixteens: array<u32, 16>;
// What takes a place in the ordered tile to one in the row, for each digit.
var<workgroup> bases: array<u32, 256>;
var<workgroup> exchange: array<u32, {{ threads * items }}>;
{% if not has_ballots %}
var<workgroup> holders: array<atomic<u32>, {{ teams * 256 }}>;
{% endif %}

// How many earlier elements of the team have the digit `d`. All invocations call it together.
fn rank(d: u32, team: u32, lane: u32) -> u32 {
    let cell = team * 256u + d;
    {% if has_ballots %}
    var peers = ~0u;
    {% for bit in range(8) %}
    let has{{ bit }} = (d & {{ 2 ** bit }}u) != 0u;
    peers &= subgroupBallot(has{{ bit }}).x ^ select(~0u, 0u, has{{ bit }});
    {% endfor %}
    let before = countOneBits(peers & ((1u << lane) - 1u));
    var earlier = 0u;
    if before == 0u {
        earlier = atomicAdd(&counts[cell], countOneBits(peers));
    }
    return subgroupShuffle(earlier, firstTrailingBit(peers)) + before;
    {% else %}
    atomicOr(&holders[cell], 1u << lane);
    workgroupBarrier();
    let peers = atomicLoad(&holders[cell]);
    let earlier = atomicLoad(&counts[cell]);
    let before = countOneBits(peers & ((1u << lane) - 1u));
    workgroupBarrier();
    if before == 0u {
        atomicStore(&counts[cell], earlier + countOneBits(peers));
        atomicStore(&holders[cell], 0u);
    }
    workgroupBarrier();
    return earlier + before;
    {% endif %}
}

{# Moves one word of each element to the invocation that has its place in the ordered tile. #}
{% macro reorder(source, suffix, result) %}
    workgroupBarrier();
    {% for i in range(items) %}
    exchange[place{{ i }}] = {{ source }}{{ i }}{{ suffix }};
    {% endfor %}
    workgroupBarrier();
    {% for i in range(items) %}
    let {{ result }}{{ i }} = exchange[{{ i * threads }}u + thread];
    {% endfor %}
{% endmacro %}

{% call entry_point(threads, {"team": "subgroup_id", "lane": "subgroup_invocation_id"} if has_ballots else {}) %}
    {% if not has_ballots %}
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
    atomicStore(&counts[{{ i * threads }}u + thread], 0u);
    {% if not has_ballots %}
    atomicStore(&holders[{{ i * threads }}u + thread], 0u);
    {% endif %}
    {% endfor %}
    workgroupBarrier();

    // What lies past the row takes the last digit, and so the last places.
    {% for i in range(items) %}
    let digit{{ i }} = select(255u, digit(value{{ i }}), first + {{ 32 * i }}u < params.len);
    let rank{{ i }} = rank(digit{{ i }}, team, lane);
    {% endfor %}
    workgroupBarrier();

    for (var d = thread; d < 256u; d += {{ threads }}u) {
        totals[d] = {% for t in range(teams) %}atomicLoad(&counts[{{ t * 256 }}u + d]){{ ";" if loop.last else " + " }}{% endfor %}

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
            let count = atomicLoad(&counts[cell]);
            atomicStore(&counts[cell], place);
            place += count;
        }
    }
    {% endfor %}
    workgroupBarrier();

    {% for i in range(items) %}
    let place{{ i }} = atomicLoad(&counts[team * 256u + digit{{ i }}]) + rank{{ i }};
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
    if params.shift != 0u {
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
