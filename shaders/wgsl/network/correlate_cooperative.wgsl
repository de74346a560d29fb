// Computes a tile of a convolution of f16 on cooperative matrices: output channels by pixels.
//
// An element of `x` or `w` is a unit of eight channels, so k and the taps count units too.
{% from "common/launch.wgsl" import entry_point %}
{% from "network/operands.wgsl" import declare, indices, unravel %}
{% from "network/taps.wgsl" import tap_fields, tap_functions, tile_of_group %}
{% import "matmul/fragments.wgsl" as core %}
{% set space = range(3, rank) | list %}
{% set result = operands[0] %}
enable f16;
enable wgpu_cooperative_matrix;

{% call declare(raw={"x": 16, "w": 16, "y": 4 * result.width if stores_vectors else none}) %}
{{ tap_fields() }}
{% endcall %}
{{ tap_functions() }}
{{ core.declare(a, b) }}

// Where each pixel of the tile has its first result.
var<workgroup> places: array<u32, {{ b.size }}>;

{% call entry_point(threads, {"subgroup": "subgroup_id"}) %}
{{ tile_of_group(a, b, 8) }}

    for (var column = thread; column < {{ b.size }}u; column += {{ threads }}u) {
{{ unravel("y", [0] + space, "(left + column)") }}
        places[column] = y_at(i0, i1, 0u, {{ indices(space) }}) + chunk * params.columns * params.y_len1 * params.y_len2;
    }

    // Rows and pixels past the edge repeat the last one; their results are never stored.
{{ core.place(a) }}
{% call(unit, rows, steps) core.each_unit(a) %}
    let {{ unit }}_at = params.w_origin + i1 * params.w_step0 + min(top + {{ unit }}_row, params.y_len2 - 1u) * params.w_step1 + begin + {{ unit }}_k / 8u;
{% endcall %}
{{ core.place(b) }}
{% call(unit, rows, steps) core.each_unit(b) %}
    var {{ unit }}_source: Corner;
    {
{{ unravel("y", [0] + space, "min(left + " ~ unit ~ "_row, params.columns - 1u)") }}
        {{ unit }}_source = corner_of(i0, i1, {{ indices(space) }});
    }
{% endcall %}
    // An invocation has the same tap of all its pixels.
    let first_tap = begin + {{ b.name }}_k / 8u;
    var tap: Tap;
{% call(k, limit) core.accumulate(a, b) %}
    {
{% call(unit, rows, steps) core.each_unit(a) %}
        if {{ unit ~ "_k < " ~ limit if limit else "true" }} {
            {{ unit }}_staged = load_w({{ unit }}_at + {{ k }} / 8u);
        }
{% endcall %}
        {% if limit %}
        tap = tap_of(first_tap + {{ k }} / 8u);
        {% endif %}
        let distance = distance_of(tap);
{% call(unit, rows, steps) core.each_unit(b) %}
        {{ unit }}_staged = vec4u();
        if (tap.i2 < params.x_len2) & is_inside({{ unit }}_source, tap) {
            {{ unit }}_staged = load_x({{ unit }}_source.at + distance);
        }
{% endcall %}
        tap = {{ "tap_of(first_tap)" if limit else "leap(tap)" }};
    }
{% endcall %}

{% call(row, column, four) core.each_four(a, b) %}
        if top + {{ row }} < params.y_len2 && left + {{ column }} < params.columns {
            let sums = {{ four }} + bias_of(i1, top + {{ row }});
            let channel = (top + {{ row }}) * params.y_step2;
            {% set at = "(places[" ~ column ~ "] + channel) / 4u" %}
            {% if not stores_vectors %}
            {% for i in range(4) %}
            if left + {{ column }} + {{ i }}u < params.columns {
                write_y(places[{{ column }} + {{ i }}u] + channel, sums[{{ i }}]);
            }
            {% endfor %}
            {% elif result.width == 4 %}
            store_y({{ at }}, bitcast<vec4u>(sums));
            {% elif rounds_natively %}
            store_y({{ at }}, bitcast<vec2u>(vec4h(sums)));
            {% else %}
            let bits = vec4u({% for i in range(4) %}to_bits_f16(sums[{{ i }}]), {% endfor %});
            store_y({{ at }}, bits.xz | (bits.yw << vec2u(16u)));
            {% endif %}
        }
{% endcall %}
{% endcall %}
