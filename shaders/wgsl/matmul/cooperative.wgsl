// Computes a tile of a product of f16 on cooperative matrices. Each input is made of aligned units
// of eight halves, of which the last in a line may reach past its end.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "common/storage.wgsl" import input, output %}
{% from "matmul/bias.wgsl" import bias_of %}
{% import "matmul/fragments.wgsl" as core %}
{% import "matmul/tiles.wgsl" as tiles %}
enable f16;
enable wgpu_cooperative_matrix;

{% call parameters(rank) %}
{{ tiles.fields() }}
{% endcall %}

{% if stores_halves %}
alias Item = f32;
alias Four = vec4f;
{{ output(8) }}
{{ bias_of(3, "Four") }}
{% if not rounds_natively %}
{% include "common/half.wgsl" %}
{% endif %}

fn write_result(at: u32, value: Four) {
    let sums = value{{ " + bias_of(at)" if has_bias }};
    {% if rounds_natively %}
    store_dst(at, bitcast<vec2u>(vec4h(sums)));
    {% else %}
    store_dst(at, vec2u(to_half(sums.x), to_half(sums.z)) | (vec2u(to_half(sums.y), to_half(sums.w)) << vec2u(16u)));
    {% endif %}
}
{% else %}
{% with inputs = [], is_half = false %}
{% include "matmul/operands.wgsl" %}
{% endwith %}
{% endif %}
{{ input("a", 1, 16) }}
{{ input("b", 2, 16) }}
{{ core.declare(a, b) }}
{{ tiles.declare(a, b) }}

{% call entry_point(threads, {"subgroup": "subgroup_id"}) %}
{{ tiles.locate() }}

    // Rows past the edge repeat the last ones; their results are never stored.
    {% for panel, axis, origin, len in [[a, "y", "y", "m"], [b, "x", "z", "n"]] %}
{{ core.place(panel) }}
    {% call(unit, rows, steps) core.each_unit(panel) %}
    let {{ unit }}_at = (origin.{{ origin }} + {{ unit }}_k * params.{{ panel.name }}_step_k
        + min(corner.{{ axis }} + {{ unit }}_row, (params.{{ len }} - 1u){{ " & ~7u" if not panel.is_along_k }}) * params.{{ panel.name }}_step_across) / 8u;
    {% endcall %}
    {% endfor %}

{% call(k, limit) core.accumulate(a, b) %}
    {% for panel in [a, b] %}
    {
        let moved = u32(i32({{ k }} * params.{{ panel.name }}_step_k) >> 3u);
        {% call(unit, rows, steps) core.each_unit(panel) %}
        {% set unit_of_input = "load_" ~ panel.name ~ "(" ~ unit ~ "_at + moved)" %}
        {% if limit %}
        if {{ unit }}_k < {{ limit }} {
            {{ unit }}_staged = {{ "first_halves(" ~ unit_of_input ~ ", " ~ limit ~ " - " ~ unit ~ "_k)" if panel.is_along_k else unit_of_input }};
        }
        {% else %}
        {{ unit }}_staged = {{ unit_of_input }};
        {% endif %}
        {% endcall %}
    }
    {% endfor %}
{% endcall %}

{% call(row, column, four) core.each_four(a, b) %}
        write_four(origin.x, corner.y + {{ row }}, corner.x + {{ column }}, {{ four }});
{% endcall %}
{% endcall %}
