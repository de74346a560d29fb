{# What the kernels share that give each workgroup a tile of a product. #}
{% from "matmul/bias.wgsl" import bias_fields %}

{% macro fields() %}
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
{{ bias_fields() }}
{% endmacro %}

{% macro declare(a, b) %}
const TILE = vec2u({{ b.size }}u, {{ a.size }}u);
const BAND = 8u;

// Tiles go down bands of a few rows, so that those running together share inputs in the cache.
fn corner_of(index: u32, tiles: vec2u) -> vec2u {
    let top = index / tiles.x / BAND * BAND;
    let height = min(BAND, tiles.y - top);
    let within = index - top * tiles.x;
    return vec2u(within / height, top + within % height) * TILE;
}

fn write_four(matrix: u32, row: u32, column: u32, sums: Four) {
    {% if stores_vectors %}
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
{% endmacro %}

{# Declares the `corner` of the workgroup's tile, the `len` of its chunk of k, and the `origin` of
   each operand for that. #}
{% macro locate() %}
    let tiles = (vec2u(params.n, params.m) + TILE - 1u) / TILE;
    let matrix = group / (tiles.x * tiles.y);
    let corner = corner_of(group - matrix * tiles.x * tiles.y, tiles);
    let chunks = (params.k - 1u) / params.chunk_len + 1u;
    let chunk = matrix % chunks;
    let begin = chunk * params.chunk_len;
    let len = min(params.chunk_len, params.k - begin);
    let origin = vec3u(params.dst_origin, params.a_origin, params.b_origin) + offsets(matrix / chunks)
        + vec3u(chunk * params.m * params.n, begin * params.a_step_k, begin * params.b_step_k);
{% endmacro %}
