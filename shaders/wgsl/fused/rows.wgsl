// Formulas and reductions along rows, in turn. A team of lanes keeps one row in its registers.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "common/optimism.wgsl" import evaluated %}
{% from "common/walk.wgsl" import walk_fields, walk %}
{% from "fused/operand.wgsl" import operand, operand_fields, scalar %}

{% call parameters() %}
    rows: u32,
    len: u32,
{{ operand_fields("", scalars, operands) }}
{{ walk_fields("locate", rank, operands | length) }}
{% endcall %}

{{ walk("locate", rank, operands | length) }}
{% for facts in operands %}
{{ operand("operand" ~ loop.index0, facts, 1 if facts.is_uniform else count) }}
{% endfor %}
{% for stage in stages %}
{{ stage.formula }}
{% if stage.total and lanes > 1 %}
var<workgroup> partials{{ loop.index0 }}: array<{{ stage.total.type }}, {{ threads }}>;
{% endif %}
{% endfor %}

{# The value of stage `n` for element `j` of item `i`. #}
{% macro evaluate(n, i, j, form="", doubts="") -%}
formula{{ n }}{{ form }}(
{%- for source in stages[n].sources %}
{%- if source.kind == "Scalar" %}{{ scalar("", source.number, scalars[source.number]) }}
{%- elif source.kind == "Operand" %}input{{ source.number }}{{ "[0]" if operands[source.number].is_uniform else "item" ~ i ~ "[" ~ j ~ "]" }}
{%- else %}value{{ source.number }}{{ "[" ~ (i * count + j) ~ "]" if stages[source.number].is_wide }}
{%- endif %}, {% endfor %}
{{- "vec2u(column" ~ i ~ " + " ~ j ~ "u, 0u), " if stages[n].has_position }}{{ doubts }})
{%- endmacro %}

{# Combines what the caller gives for each of `size` numbers, a power of two. #}
{% macro tree(combine, term, first, size) -%}
{% if size == 1 %}{{ term(first) }}
{%- else %}{{ combine }}({{ tree(combine, term, first, size // 2) }}, {{ tree(combine, term, first + size // 2, size // 2) }})
{%- endif %}
{%- endmacro %}
{% macro combined(combine, size) %}{{ tree(combine, caller, 0, size) }}{% endmacro %}

{% call entry_point(threads) %}
    let lane = thread % {{ lanes }}u;
    let row = group * {{ threads // lanes }}u + thread / {{ lanes }}u;
    let at = locate(min(row, params.rows - 1u));
    // Redirected rather than guarded, so that all the loads are in flight together.
    {% for i in range(items) %}
    let has{{ i }} = (lane + {{ i * lanes }}u) * {{ count }}u < params.len;
    let column{{ i }} = select(0u, (lane + {{ i * lanes }}u) * {{ count }}u, has{{ i }});
    {% endfor %}

    {% for stage in stages %}
    {% set n = loop.index0 %}
    {% for k in stage.loads %}
    {% if operands[k].is_uniform %}
    let input{{ k }} = read_operand{{ k }}(at.in{{ k }}, 0u);
    {% else %}
    {% for i in range(items) %}
    let input{{ k }}item{{ i }} = read_operand{{ k }}(at.in{{ k }} + column{{ i }} * params.step{{ k }}, params.step{{ k }});
    {% endfor %}
    {% endif %}
    {% endfor %}

    {% if stage.is_wide or stage.total %}
    {% call(form, doubts) evaluated(("value" if stage.is_wide else "terms") ~ n, stage.has_plain_form) %}array(
        {% for i in range(items) %}
        {% for j in range(count) %}
        {{ "to_bits_" ~ stage.dtype if stage.is_wide else stage.total.enter }}({{ evaluate(n, i, j, form, doubts) }}),
        {% endfor %}
        {% endfor %}
    ){% endcall %}
    {% else %}
    let value{{ n }} = to_bits_{{ stage.dtype }}({{ evaluate(n, 0, 0) }});
    {% endif %}

    {% if stage.total %}
    {% set combine = stage.total.combine %}
    {% set spread = [lanes, 16] | min %}
    var total{{ n }} = {{ stage.total.identity }}();
    {% for i in range(items) %}
    total{{ n }} = select(total{{ n }}, {{ combine }}(total{{ n }}, {% call(j) combined(combine, count) %}terms{{ n }}[{{ i * count + j }}]{% endcall %}), has{{ i }});
    {% endfor %}
    {% if lanes > 1 %}
    partials{{ n }}[thread] = total{{ n }};
    workgroupBarrier();
    {% if lanes > spread %}
    if lane < {{ spread }}u {
        partials{{ n }}[thread] = {% call(k) combined(combine, lanes // spread) %}partials{{ n }}[thread + {{ k * spread }}u]{% endcall %};
    }
    workgroupBarrier();
    {% endif %}
    total{{ n }} = {% call(k) combined(combine, spread) %}partials{{ n }}[thread - lane + {{ k }}u]{% endcall %};
    {% endif %}
    let value{{ n }} = to_bits_{{ stage.dtype }}({{ stage.dtype }}_from_{{ stage.total.item }}({{ stage.total.leave }}(total{{ n }})));
    {% endif %}

    {% if stage.output is not none %}
    {% set k = stage.output %}
    {% for i in range(items if stage.is_wide else 0) %}
    if row < params.rows && has{{ i }} {
        write_operand{{ k }}(at.in{{ k }} + column{{ i }} * params.step{{ k }}, params.step{{ k }}, array({% for j in range(count) %}value{{ n }}[{{ i * count + j }}], {% endfor %}));
    }
    {% else %}
    if row < params.rows && lane == 0u {
        write_operand{{ k }}(at.in{{ k }}, 0u, array(value{{ n }}));
    }
    {% endfor %}
    {% endif %}
    {% endfor %}
{% endcall %}
