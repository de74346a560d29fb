{# An operand that moves `count` elements at a time, one or four, as an array of their bits. #}
{% from "common/storage.wgsl" import bits, input, output, part, quad_of %}

{# Declares `read_<name>`, and `write_<name>` if it is written. Both take a position and a step. #}
{% macro operand(name, facts, count) %}
{% set is_quad = count == 4 and facts.has_quads %}
{% set unit = facts.width * (4 if is_quad else 1) %}
{% set values = "array<" ~ bits(facts.width) ~ ", " ~ count ~ ">" %}
{{ output(unit, none, name, facts.binding) if facts.is_written else input(name, facts.binding, unit) }}

fn read_{{ name }}(at: u32, step: u32) -> {{ values }} {
    {% if is_quad %}
    let quad = load_{{ name }}(at / 4u);
    return array({% for i in range(4) %}{{ part("quad", facts.width, i) }}, {% endfor %});
    {% else %}
    return array({% for i in range(count) %}load_{{ name }}(at + {{ 0 if facts.is_uniform else i }}u * step), {% endfor %});
    {% endif %}
}

{% if facts.is_written %}
fn write_{{ name }}(at: u32, step: u32, values: {{ values }}) {
    {% if is_quad %}
    store_{{ name }}(at / 4u, {{ quad_of(["values[0]", "values[1]", "values[2]", "values[3]"], facts.width) }});
    {% else %}
    {% for i in range(count) %}
    store_{{ name }}(at + {{ i }}u * step, values[{{ i }}]);
    {% endfor %}
    {% endif %}
}
{% endif %}
{% endmacro %}

{# The parameters of `Operands::params`, each with a name that starts with `prefix`. #}
{% macro operand_fields(prefix, scalars, operands) %}
{% for words in scalars %}
{% set number = loop.index0 %}
{% for word in range(words) %}
    {{ prefix }}scalar{{ number }}word{{ word }}: u32,
{% endfor %}
{% endfor %}
{% for number in range(operands | length) %}
    {{ prefix }}step{{ number }}: u32,
{% endfor %}
{% endmacro %}

{% macro scalar(prefix, number, words) -%}
{{ bits(4 * words) }}({% for word in range(words) %}params.{{ prefix }}scalar{{ number }}word{{ word }}, {% endfor %})
{%- endmacro %}
