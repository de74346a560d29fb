// Computes a tile of the product, each invocation a block of it in registers.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% import "matmul/panel.wgsl" as panel %}
{% import "matmul/tiles.wgsl" as tiles %}
{% from "matmul/sums.wgsl" import accumulate %}
{% set lanes_across = b.size // b.each %}
{% if item == "f64" %}
enable wgpu_f64;
{% endif %}

{% call parameters(rank) %}
{{ tiles.fields() }}
{% endcall %}

{% include "matmul/operands.wgsl" %}

const DEPTH = {{ depth }}u;

{{ panel.declare(a) }}
{{ panel.declare(b) }}
{{ tiles.declare(a, b) }}

{% call entry_point(threads) %}
{{ tiles.locate() }}

{{ panel.prepare(a, "origin.y", "corner.y", "params.m", "params.a_step_across", "params.a_step_k") }}
{{ panel.prepare(b, "origin.z", "corner.x", "params.n", "params.b_step_across", "params.b_step_k") }}

{% call(k, limit) accumulate(a, b, true) %}
    {% for input in [a, b] %}
{{ panel.fetch(input, k, limit, "params." ~ input.name ~ "_step_k") }}
    {% endfor %}
{% endcall %}

    let top = corner.y + a_lane * 4u;
    let left = corner.x + b_lane * 4u;
    {% for row in range(a.each) %}
    {% for j in range(b.each // 4) %}
    write_four(origin.x, top + {{ row // 4 * 4 * a.size // a.each + row % 4 }}u, left + {{ j * 4 * lanes_across }}u, sum{{ row }}_{{ j }});
    {% endfor %}
    {% endfor %}
{% endcall %}
