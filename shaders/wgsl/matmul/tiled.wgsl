// Computes a tile of the product, each invocation a block of it in registers. The inputs pass
// through two pairs of panels: one is multiplied while the next is loaded.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% import "matmul/panel.wgsl" as panel %}
{% set lanes_across = b.size // b.each %}
{% set strip = [lanes_across, 8] | min %}
{% macro multiply() %}
        {% for row in range(a.each) %}
        {% for j in range(b.each // 4) %}
        sum{{ row }}_{{ j }} += a{{ row // 4 }}[{{ row % 4 }}] * b{{ j }};
        {% endfor %}
        {% endfor %}
{% endmacro %}
{% if item == "f64" %}
enable wgpu_f64;
{% endif %}

{% call parameters(rank) %}
    dst_origin: u32,
    a_origin: u32,
    b_origin: u32,
    m: u32,
    n: u32,
    k: u32,
    dst_step_m: u32,
    dst_step_n: u32,
    a_step_across: u32,
    a_step_k: u32,
    b_step_across: u32,
    b_step_k: u32,
    // Each chunk of k gives a matrix of its own, one after the other.
    chunk_len: u32,
    accumulates: u32,
{% endcall %}

{% include "matmul/operands.wgsl" %}

const TILE = vec2u({{ b.size }}u, {{ a.size }}u);
const DEPTH = {{ depth }}u;
const BAND = 8u;

{{ panel.declare(a) }}
{{ panel.declare(b) }}

// Tiles go down bands of a few rows, so that those running together share inputs in the cache.
fn corner_of(index: u32, tiles: vec2u) -> vec2u {
    let top = index / tiles.x / BAND * BAND;
    let height = min(BAND, tiles.y - top);
    let within = index - top * tiles.x;
    return vec2u(within / height, top + within % height) * TILE;
}

fn write_four(matrix: u32, row: u32, column: u32, sums: Four) {
    {% if is_vector %}
    if row < params.m && column < params.n {
        write_result((matrix + row * params.dst_step_m + column) / 4u, sums);
    }
    {% else %}
    let at = matrix + row * params.dst_step_m + column * params.dst_step_n;
    {% for i in range(4) %}
    if row < params.m && column + {{ i }}u < params.n {
        write_result(at + {{ i }}u * params.dst_step_n, sums[{{ i }}]);
    }
    {% endfor %}
    {% endif %}
}

{% call entry_point(threads) %}
    let tiles = (vec2u(params.n, params.m) + TILE - 1u) / TILE;
    let matrix = group / (tiles.x * tiles.y);
    let corner = corner_of(group - matrix * tiles.x * tiles.y, tiles);
    let chunks = (params.k - 1u) / params.chunk_len + 1u;
    let chunk = matrix % chunks;
    let begin = chunk * params.chunk_len;
    let len = min(params.chunk_len, params.k - begin);
    let origin = vec3u(params.dst_origin, params.a_origin, params.b_origin) + offsets(matrix / chunks)
        + vec3u(chunk * params.m * params.n, begin * params.a_step_k, begin * params.b_step_k);

    // Neighbouring invocations form narrow strips, so that a subgroup reads few distinct vectors.
    let a_lane = thread / {{ strip }}u % {{ a.size // a.each }}u;
    let b_lane = thread / {{ strip * a.size // a.each }}u * {{ strip }}u + thread % {{ strip }}u;

{{ panel.prepare(a, "origin.y", "corner.y", "params.m") }}
{{ panel.prepare(b, "origin.z", "corner.x", "params.n") }}

    // The first panel takes the odd part of k, padded with zeros, so that the others need no checks.
    let head = (len - 1u) % DEPTH + 1u;
    {% for input in [a, b] %}
{{ panel.fetch(input, "0u", "head") }}
    {% endfor %}
    {% for input in [a, b] %}
{{ panel.stash(input, "0u") }}
    {% endfor %}
    workgroupBarrier();

    {% for row in range(a.each) %}
    {% for j in range(b.each // 4) %}
    var sum{{ row }}_{{ j }} = Four();
    {% endfor %}
    {% endfor %}
    {% for input in [a, b] %}
    {% for i in range(input.each // 4) %}
    var next_{{ input.name }}{{ i }} = {{ panel.fragment(input, "0u", 0, i) }};
    {% endfor %}
    {% endfor %}

    var side = 0u;
    for (var done = head; done < len; done += DEPTH) {
        // A branch around these loads would let compilers move the arithmetic that hides them.
        {% for input in [a, b] %}
{{ panel.fetch(input, "done") }}
        {% endfor %}
        {% for k in range(depth) %}
        {
            {% for input in [a, b] %}
            {% for i in range(input.each // 4) %}
            let {{ input.name }}{{ i }} = next_{{ input.name }}{{ i }};
            {% endfor %}
            {% endfor %}
            {% if loop.last %}
            // Swapping panels one step early hides the wait for the first fragments of the next.
            side ^= 1u;
            {% for input in [a, b] %}
{{ panel.stash(input, "side") }}
            {% endfor %}
            workgroupBarrier();
            {% endif %}
            {% for input in [a, b] %}
            {% for i in range(input.each // 4) %}
            next_{{ input.name }}{{ i }} = {{ panel.fragment(input, "side", (k + 1) % depth, i) }};
            {% endfor %}
            {% endfor %}
{{ multiply() }}
        }
        {% endfor %}
    }

    for (var k = 0u; k < DEPTH; k++) {
        {% for input in [a, b] %}
        {% for i in range(input.each // 4) %}
        let {{ input.name }}{{ i }} = {{ panel.fragment(input, "side", "k", i) }};
        {% endfor %}
        {% endfor %}
{{ multiply() }}
    }

    let top = corner.y + a_lane * 4u;
    let left = corner.x + b_lane * 4u;
    {% for row in range(a.each) %}
    {% for j in range(b.each // 4) %}
    write_four(origin.x, top + {{ row // 4 * 4 * a.size // a.each + row % 4 }}u, left + {{ j * 4 * lanes_across }}u, sum{{ row }}_{{ j }});
    {% endfor %}
    {% endfor %}
{% endcall %}
