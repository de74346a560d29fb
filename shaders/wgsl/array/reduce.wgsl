// Combines `formula` of the elements of each line. A team of lanes takes one chunk of one line.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "common/storage.wgsl" import input, output %}
{% from "common/walk.wgsl" import walk_fields, walk %}

{% call parameters() %}
    lines: u32,
    len: u32,
    chunks: u32,
    rounds: u32,
    lane_bits: u32,
    lanes_adjacent: u32,
    accumulates: u32,
    {% if has_position %}
    position_low: u32,
    position_high: u32,
    {% endif %}
{{ walk_fields("across", across_rank, widths | length) }}
{{ walk_fields("along", along_rank, 1) }}
{% endcall %}

{{ walk("across", across_rank, widths | length) }}
{{ walk("along", along_rank, 1) }}
{{ output(widths[0]) }}
{{ input("src", 1, widths[1]) }}
{% set has_extra = widths | length > 2 %}
{% if has_extra %}
{{ input("extras", 2, widths[2]) }}
{% endif %}

{{ formula }}

var<workgroup> totals: array<{{ item_type }}, {{ threads }}>;

{% macro tree(first, count) -%}
{% if count == 1 %}value{{ first }}
{%- else %}{{ combine }}({{ tree(first, count // 2) }}, {{ tree(first + count // 2, count // 2) }})
{%- endif %}
{%- endmacro %}

{% call entry_point(threads) %}
    let adjacent = params.lanes_adjacent != 0u;
    let lanes = 1u << params.lane_bits;
    let teams = {{ threads }}u >> params.lane_bits;
    let lane = select(thread / teams, thread % lanes, adjacent);
    let team = select(thread % teams, thread / lanes, adjacent);
    // Neighbouring workgroups follow memory, as neighbouring invocations do.
    let blocks = (params.lines + teams - 1u) / teams;
    let chunk = select(group / blocks, group % params.chunks, adjacent);
    let line = select(group % blocks, group / params.chunks, adjacent) * teams + team;
    let at = across(min(line, params.lines - 1u));
    {% if has_extra %}
    let extra = load_extras(at.in2);
    {% endif %}

    let identity = {{ identity }}();
    var total = identity;
    let span = {{ items }}u * lanes;
    let end = min((chunk + 1u) * params.rounds * span, params.len);
    for (var first = chunk * params.rounds * span + lane; first < end; first += span) {
        // Clamped rather than guarded, so that all the loads are in flight together.
        {% for i in range(items) %}
        let index{{ i }} = first + {{ i }}u * lanes;
        let x{{ i }} = load_src(at.in1 + along(min(index{{ i }}, end - 1u)).in0);
        {% endfor %}
        {% for i in range(items) %}
        let value{{ i }} = select(identity, formula(
            x{{ i }},
            {{ "extra," if has_extra }}
            {% if has_position %}
            add_i64(vec2u(params.position_low, params.position_high), vec2u(index{{ i }}, 0u)),
            {% endif %}
        ), index{{ i }} < end);
        {% endfor %}
        total = {{ combine }}(total, {{ tree(0, items) }});
    }

    for (var half = lanes / 2u; half > 0u; half /= 2u) {
        if lane >= half && lane < 2u * half {
            totals[thread] = total;
        }
        workgroupBarrier();
        if lane < half {
            total = {{ combine }}(total, totals[thread + half * select(teams, 1u, adjacent)]);
        }
    }
    if lane == 0u && line < params.lines {
        let place = at.in0 + chunk * params.lines;
        {% if dtype == item %}
        if params.accumulates != 0u {
            total = {{ combine }}(from_bits_{{ item }}(load_dst(place)), total);
        }
        {% endif %}
        store_dst(place, to_bits_{{ dtype }}({{ dtype }}_from_{{ item }}(total)));
    }
{% endcall %}
