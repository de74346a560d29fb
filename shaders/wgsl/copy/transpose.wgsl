// Copies a tile by reading along y, where `src` is fastest, and writing along x, where `dst` is
// contiguous.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "common/storage.wgsl" import bits, input, output %}
{% set rows = threads // side %}

{% call parameters(rank) %}
    dst_origin: u32,
    src_origin: u32,
    len_x: u32,
    len_y: u32,
    dst_step_y: u32,
    src_step_x: u32,
    src_step_y: u32,
{% endcall %}

const SIDE = {{ side }}u;
// The odd pitch spreads a column over the banks.
const PITCH = SIDE + 1u;

{{ output(width) }}
{{ input("src", 1, width) }}

var<workgroup> tile: array<{{ bits(width) }}, SIDE * PITCH>;

{% if width < 4 %}
fn fetch(at: u32) -> u32 {
    return tile[at];
}

{% include "copy/packed.wgsl" %}
{% endif %}

{% call entry_point(threads) %}
    let lens = vec2u(params.len_x, params.len_y);
    let tiles = (lens + SIDE - 1u) / SIDE;
    let band = group / tiles.x;
    let corner = vec2u(group % tiles.x, band % tiles.y) * SIDE;
    let size = min(lens - corner, vec2u(SIDE));
    let batch = offsets(band / tiles.y);
    let dst_corner = params.dst_origin + batch.x + corner.x + corner.y * params.dst_step_y;
    let src_corner = params.src_origin + batch.y + corner.x * params.src_step_x + corner.y * params.src_step_y;
    let lane = thread % SIDE;
    let row = thread / SIDE;

    // Clamped rather than guarded, so that all the loads are in flight together.
    let src_lane = src_corner + min(lane, size.y - 1u) * params.src_step_y;
    {% for x in range(0, side, rows) %}
    let value{{ x }} = load_src(src_lane + min(row + {{ x }}u, size.x - 1u) * params.src_step_x);
    {% endfor %}
    {% for x in range(0, side, rows) %}
    tile[(row + {{ x }}u) * PITCH + lane] = value{{ x }};
    {% endfor %}
    workgroupBarrier();

    {% if width < 4 %}
    // A row that starts within a word touches one word more.
    const SLOTS = SIDE / {{ 4 // width }}u + 1u;
    for (var slot = thread; slot < size.y * SLOTS; slot += {{ threads }}u) {
        let y = slot / SLOTS;
        write_word(dst_corner + y * params.dst_step_y, size.x, slot % SLOTS, y, PITCH);
    }
    {% else %}
    {% for y in range(0, side, rows) %}
    if lane < size.x && row + {{ y }}u < size.y {
        store_dst(dst_corner + (row + {{ y }}u) * params.dst_step_y + lane, tile[lane * PITCH + row + {{ y }}u]);
    }
    {% endfor %}
    {% endif %}
{% endcall %}
