// Gives each result a team of lanes that share its dot product: for products that would leave
// most of a tile empty. With one input it sums along k, which finishes a split product.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "matmul/bias.wgsl" import bias_fields %}
{% macro term(k) -%}
{% for name in inputs %}{{ " * " if not loop.first }}read_{{ name }}(at.{{ "yz"[loop.index0] }} + {{ k }} * params.{{ name }}_step){% endfor %}
{%- endmacro %}
{% if item == "f64" %}
enable wgpu_f64;
{% endif %}

{% call parameters(rank) %}
    dst_origin: u32,
    a_origin: u32,
    b_origin: u32,
    // Between the results of neighbouring chunks of k.
    dst_step: u32,
    a_step: u32,
    b_step: u32,
    k: u32,
    chunk_len: u32,
    results: u32,
    // The base-2 logarithm of the lanes on each result.
    lane_bits: u32,
    // Whether neighbouring invocations are on one result, rather than on neighbouring results.
    lanes_adjacent: u32,
    accumulates: u32,
{{ bias_fields() }}
{% endcall %}

{% include "matmul/operands.wgsl" %}
{% include "common/lanes.wgsl" %}

var<workgroup> sums: array<Item, {{ threads }}>;

{% call entry_point(threads) %}
    let team = join_team(thread);
    let blocks = (params.results - 1u) / team.teams + 1u;
    let chunk = group / blocks;
    let result = group % blocks * team.teams + team.index;
    let at = vec3u(params.dst_origin, params.a_origin, params.b_origin) + offsets(min(result, params.results - 1u));
    let end = min((chunk + 1u) * params.chunk_len, params.k);

    var sum = Item();
    var k = chunk * params.chunk_len + team.lane;
    for (; k + {{ items - 1 }}u * team.lanes < end; k += {{ items }}u * team.lanes) {
        {% for i in range(items) %}
        let term{{ i }} = {{ term("(k + " ~ i ~ "u * team.lanes)") }};
        {% endfor %}
        sum += term0{% for i in range(1, items) %} + term{{ i }}{% endfor %};
    }
    for (; k < end; k += team.lanes) {
        sum += {{ term("k") }};
    }

    for (var half = team.lanes / 2u; half > 0u; half /= 2u) {
        if team.lane >= half && team.lane < 2u * half {
            sums[thread] = sum;
        }
        workgroupBarrier();
        if team.lane < half {
            sum += sums[thread + half * team.gap];
        }
    }
    if team.lane == 0u && result < params.results {
        write_result(at.x + chunk * params.dst_step, sum);
    }
{% endcall %}
