// Computes a tile of a convolution as one of a matrix product: output channels by pixels.
//
// The four pixels of a vector in a panel lie a quarter of the tile apart, so that neighbouring
// invocations load and store neighbouring pixels.
{% from "common/launch.wgsl" import entry_point %}
{% from "matmul/sums.wgsl" import accumulate %}
{% from "network/operands.wgsl" import declare, indices, unravel %}
{% from "network/taps.wgsl" import tap_fields, tap_functions, tile_of_group %}
{% import "matmul/panel.wgsl" as panel %}
{% set space = range(3, rank) | list %}
{% set fours = b.size // 4 %}
{% set units = depth * fours // threads %}

{% call declare("w" if is_vector else none) %}
{{ tap_fields() }}
{% endcall %}
{{ tap_functions() }}

const DEPTH = {{ depth }}u;

{{ panel.declare(a) }}
{{ panel.declare(b) }}

{% if b.is_along_k %}
alias Source = Corner;
{% else %}
// The position of a pixel's first tap, and a bit for each index along each axis that lies outside.
struct Source {
    at: u32,
    outside: u32,
}

fn source_of(corner: Corner) -> Source {
    var outside = 0u;
    var bit = 1u;
    {% for axis in space %}
    for (var i = 0u; i < params.w_len{{ axis }}; i++) {
        outside |= select(bit, 0u, corner.i{{ axis }} + i * params.dilation{{ axis }} < params.x_len{{ axis }});
        bit <<= 1u;
    }
    {% endfor %}
    return Source(corner.at, outside);
}

fn bits_of(tap: Tap) -> u32 {
    return 0u
        {% for axis in space %}
        | ((1u << (0u{% for earlier in range(3, axis) %} + params.w_len{{ earlier }}{% endfor %})) << tap.i{{ axis }})
        {% endfor %};
}
{% endif %}

// Each pixel of the tile is located once, since that takes divisions.
var<workgroup> sources: array<Source, {{ b.size }}>;
var<workgroup> places: array<u32, {{ b.size }}>;

fn gather(tap: Tap, is_wanted: bool, {% for i in range(4) %}source{{ i }}: Source, {% endfor %}) -> Four {
    let distance = distance_of(tap);
    {% for i in range(4) %}
    {% set is_there = "is_inside(source" ~ i ~ ", tap)" if b.is_along_k else "((source" ~ i ~ ".outside & bits_of(tap)) == 0u)" %}
    var x{{ i }} = Item();
    if is_wanted & {{ is_there }} {
        x{{ i }} = read_x(source{{ i }}.at + distance);
    }
    {% endfor %}
    return Four(x0, x1, x2, x3);
}

{% call entry_point(threads) %}
{{ tile_of_group(a, b) }}

    for (var column = thread; column < {{ b.size }}u; column += {{ threads }}u) {
        // Pixels past the edge repeat the last one; their results are never stored.
{{ unravel("y", [0] + space, "min(left + column, params.columns - 1u)") }}
        sources[column] = {{ "source_of" if not b.is_along_k }}(corner_of(i0, i1, {{ indices(space) }}));
        places[column] = y_at(i0, i1, 0u, {{ indices(space) }}) + chunk * params.columns * params.y_len1 * params.y_len2;
    }
    workgroupBarrier();

    let weights = params.w_origin + i1 * params.w_step0 + begin;
{{ panel.prepare(a, "weights", "top", "params.y_len2", "params.w_step1", "1u") }}
    {% if b.is_along_k %}
    // An invocation has one tap of several fours.
    let x_k = thread % DEPTH;
    {% else %}
    // An invocation has several taps of one four.
    let x_k = thread / {{ fours }}u * {{ units }}u;
    {% endif %}
    {% for unit in range(units) %}
    {% if b.is_along_k %}
    let four{{ unit }} = thread / DEPTH + {{ unit * threads // depth }}u;
    {% else %}
    let four{{ unit }} = thread % {{ fours }}u;
    {% endif %}
    let x{{ unit }}_slot = (x_k + {{ 0 if b.is_along_k else unit }}u) * {{ panel.pitch(b) }} + four{{ unit }};
    {% for i in range(4) if b.is_along_k or unit == 0 %}
    let source{{ unit }}_{{ i }} = sources[four{{ unit }} + {{ i * fours }}u];
    {% endfor %}
    var x{{ unit }}_staged = Four();
    {% endfor %}
    var tap = tap_of(begin + x_k);

{% call(k, limit) accumulate(a, b) %}
{{ panel.fetch(a, k, limit, "1u") }}
    {
        let tap0 = tap;
        {% for unit in range(units) %}
        {% set own = 0 if b.is_along_k else unit %}
        {% if own > 0 %}
        let tap{{ own }} = advance(tap{{ own - 1 }}, Tap({% for axis in space %}0u, {% endfor %}1u));
        {% endif %}
        x{{ unit }}_staged = gather(
            tap{{ own }},
            {{ "x_k + " ~ own ~ "u < " ~ limit if limit else "true" }},
            {% for i in range(4) %}source{{ unit - own }}_{{ i }}, {% endfor %}
        );
        {% endfor %}
        tap = {{ "tap_of(begin + x_k + " ~ limit ~ ")" if limit else "leap(tap)" }};
    }
{% endcall %}

    {% for j in range(b.each // 4) %}
    {% for i in range(4) %}
    let column{{ j }}_{{ i }} = x_lane + {{ j * b.size // b.each + i * fours }}u;
    let place{{ j }}_{{ i }} = places[column{{ j }}_{{ i }}];
    {% endfor %}
    {% endfor %}
    {% for row in range(a.each) %}
    {
        let row = top + w_lane * 4u + {{ row // 4 * 4 * a.size // a.each + row % 4 }}u;
        if row < params.y_len2 {
            let shift = bias_of(i1, row);
            {% for j in range(b.each // 4) %}
            {% for i in range(4) %}
            if left + column{{ j }}_{{ i }} < params.columns {
                write_y(place{{ j }}_{{ i }} + row * params.y_step2, sum{{ row }}_{{ j }}[{{ i }}] + shift);
            }
            {% endfor %}
            {% endfor %}
        }
    }
    {% endfor %}
{% endcall %}
