// Applies `formula` to several sets of dense operands with elements of four bytes. Each set has
// workgroups of its own, and the operand 0 of a set is its destination.
{% from "common/launch.wgsl" import parameters, entry_point %}

{% call parameters() %}
    {% for member in range(members) %}
    len{{ member }}: u32,
    {% for operand in range(operands) %}
    origin{{ member }}of{{ operand }}: u32,
    {% endfor %}
    {% for leaf in leaves if leaf.access == "Listed" %}
    scalar{{ member }}of{{ leaf.number }}: u32,
    {% endfor %}
    {% endfor %}
    {% for leaf in leaves if leaf.access == "Common" %}
    scalar{{ leaf.number }}: u32,
    {% endfor %}
{% endcall %}

{% for member in range(members) %}
{% for operand in range(operands) %}
@group(0) @binding({{ member * operands + operand }})
var<storage{{ ", read_write" if operand == 0 }}> data{{ member }}of{{ operand }}: array<u32>;
{% endfor %}
{% endfor %}

{{ formula }}

const TILE = {{ threads * items }}u;

{% call entry_point(threads) %}
    var member = 0u;
    var first = group * TILE;
    var len = params.len0;
    {% for next in range(1, members) %}
    if member == {{ next - 1 }}u && first >= len {
        member = {{ next }}u;
        first -= (len + TILE - 1u) / TILE * TILE;
        len = params.len{{ next }};
    }
    {% endfor %}
    for (var at = first + thread; at < min(first + TILE, len); at += {{ threads }}u) {
        {% for leaf in leaves %}
        var x{{ leaf.number }} = {{ "params.scalar" ~ leaf.number if leaf.access == "Common" else "0u" }};
        {% endfor %}
        {% for m in range(members) %}
        if member == {{ m }}u {
            {% for leaf in leaves if leaf.access != "Common" %}
            {% set name = m ~ "of" ~ leaf.operand %}
            {% if leaf.access == "Listed" %}
            x{{ leaf.number }} = params.scalar{{ m }}of{{ leaf.number }};
            {% else %}
            x{{ leaf.number }} = data{{ name }}[params.origin{{ name }}{{ " + at" if leaf.access != "Repeated" }}];
            {% endif %}
            {% endfor %}
        }
        {% endfor %}
        let y = to_bits_{{ dtype }}(formula({% for leaf in leaves %}x{{ leaf.number }}, {% endfor %}));
        {% for m in range(members) %}
        if member == {{ m }}u {
            data{{ m }}of0[params.origin{{ m }}of0 + at] = y;
        }
        {% endfor %}
    }
{% endcall %}
