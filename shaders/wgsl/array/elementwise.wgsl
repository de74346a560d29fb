// Sets each element of `dst` to `formula` of the inputs. A slot is `lanes` elements of a run.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "common/storage.wgsl" import bits, input, output %}
{% from "common/walk.wgsl" import walk_fields, walk %}

{% call parameters() %}
    slots: u32,
    {% if has_position %}
    position_low: u32,
    position_high: u32,
    {% endif %}
    {% for leaf in leaves %}
    {% if leaf.access == "Scalar" %}
    {% for word in range((leaf.width + 3) // 4) %}
    scalar{{ leaf.number }}word{{ word }}: u32,
    {% endfor %}
    {% elif leaf.access == "Single" and lanes > 1 %}
    step{{ leaf.number }}: u32,
    {% endif %}
    {% endfor %}
{{ walk_fields("locate", rank, operands) }}
{% endcall %}

{{ walk("locate", rank, operands) }}
{{ output(width * lanes) }}
{% for leaf in leaves if leaf.operand > 0 %}
{{ input("src" ~ leaf.number, leaf.operand, leaf.width * (lanes if leaf.access == "Quad" else 1)) }}
{% endfor %}

{{ formula }}

{% macro part(quad, width, lane) -%}
{% if lanes == 1 %}{{ quad }}
{%- elif width == 4 %}{{ quad }}[{{ lane }}]
{%- elif width == 2 %}({{ quad }}[{{ lane // 2 }}] >> {{ lane % 2 * 16 }}u) & 0xffffu
{%- else %}({{ quad }} >> {{ 8 * lane }}u) & 0xffu
{%- endif %}
{%- endmacro %}

{% call entry_point(threads) %}
    let slot = group * {{ threads }}u + thread;
    if slot >= params.slots {
        return;
    }
    let at = locate(slot);
    {% for leaf in leaves %}
    {% set n = leaf.number %}
    {% if leaf.access == "Scalar" %}
    let x{{ n }} = {{ bits(leaf.width) }}(
        {% for word in range((leaf.width + 3) // 4) %}params.scalar{{ n }}word{{ word }},{% endfor %}
    );
    {% elif leaf.access == "Own" %}
    let x{{ n }} = load_dst(at.in0);
    {% else %}
    let x{{ n }} = load_src{{ n }}(at.in{{ leaf.operand }});
    {% for lane in range(1, lanes) if leaf.access == "Single" %}
    let x{{ n }}lane{{ lane }} = load_src{{ n }}(at.in{{ leaf.operand }} + {{ lane }}u * params.step{{ n }});
    {% endfor %}
    {% endif %}
    {% endfor %}
    {% for lane in range(lanes) %}
    let y{{ lane }} = to_bits_{{ dtype }}(formula(
        {% for leaf in leaves %}
        {% if leaf.access in ["Quad", "Own"] %}
        {{ part("x" ~ leaf.number, leaf.width, lane) }},
        {% else %}
        x{{ leaf.number }}{{ "lane" ~ lane if lane > 0 and leaf.access == "Single" }},
        {% endif %}
        {% endfor %}
        {% if has_position %}
        add_i64(
            vec2u(params.position_low, params.position_high),
            vec2u((at.in0 - params.locate_origin0) * {{ lanes }}u + {{ lane }}u, 0u),
        ),
        {% endif %}
    ));
    {% endfor %}
    {% if lanes == 1 %}
    store_dst(at.in0, y0);
    {% elif width == 4 %}
    store_dst(at.in0, vec4u(y0, y1, y2, y3));
    {% elif width == 2 %}
    store_dst(at.in0, vec2u(y0 | (y1 << 16u), y2 | (y3 << 16u)));
    {% else %}
    store_dst(at.in0, y0 | (y1 << 8u) | (y2 << 16u) | (y3 << 24u));
    {% endif %}
{% endcall %}
