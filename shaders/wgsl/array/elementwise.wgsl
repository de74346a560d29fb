// Sets each element of `dst` to `formula` of the inputs. A slot is `lanes` elements of a run, and an
// invocation has `items` slots.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "common/optimism.wgsl" import evaluated %}
{% from "common/storage.wgsl" import bits, input, output, part, quad_of %}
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

{% call entry_point(threads) %}
    let first = group * {{ items * threads }}u + thread;
    if first >= params.slots {
        return;
    }
    {% for leaf in leaves if leaf.access == "Scalar" %}
    let x{{ leaf.number }} = {{ bits(leaf.width) }}(
        {% for word in range((leaf.width + 3) // 4) %}params.scalar{{ leaf.number }}word{{ word }},{% endfor %}
    );
    {% endfor %}
    {% for i in range(items) %}
    // Redirected rather than guarded, so that all the loads are in flight together.
    let has{{ i }} = first + {{ i * threads }}u < params.slots;
    let at{{ i }} = locate(select(first, first + {{ i * threads }}u, has{{ i }}));
    {% for leaf in leaves %}
    {% set n = leaf.number %}
    {% if leaf.access == "Own" %}
    let x{{ n }}item{{ i }} = load_dst(at{{ i }}.in0);
    {% elif leaf.access != "Scalar" %}
    let x{{ n }}item{{ i }} = load_src{{ n }}(at{{ i }}.in{{ leaf.operand }});
    {% for lane in range(1, lanes) if leaf.access == "Single" %}
    let x{{ n }}item{{ i }}lane{{ lane }} = load_src{{ n }}(at{{ i }}.in{{ leaf.operand }} + {{ lane }}u * params.step{{ n }});
    {% endfor %}
    {% endif %}
    {% endfor %}
    {% endfor %}
    {% for i in range(items) %}
    {% set y = "y" ~ i %}
    {% call(form, doubts) evaluated(y, has_plain_form) %}array(
    {% for lane in range(lanes) %}
    to_bits_{{ dtype }}(formula{{ form }}(
        {% for leaf in leaves %}
        {% if leaf.access == "Scalar" %}
        x{{ leaf.number }},
        {% elif lanes > 1 and leaf.access in ["Quad", "Own"] %}
        {{ part("x" ~ leaf.number ~ "item" ~ i, leaf.width, lane) }},
        {% else %}
        x{{ leaf.number }}item{{ i }}{{ "lane" ~ lane if lane > 0 and leaf.access == "Single" }},
        {% endif %}
        {% endfor %}
        {% if has_position %}
        add_i64(
            vec2u(params.position_low, params.position_high),
            vec2u((at{{ i }}.in0 - params.locate_origin0) * {{ lanes }}u + {{ lane }}u, 0u),
        ),
        {% endif %}
        {{ doubts }}
    )),
    {% endfor %}
    ){% endcall %}
    if has{{ i }} {
        {% if lanes == 1 %}
        store_dst(at{{ i }}.in0, {{ y }}[0]);
        {% else %}
        store_dst(at{{ i }}.in0, {{ quad_of([y ~ "[0]", y ~ "[1]", y ~ "[2]", y ~ "[3]"], width) }});
        {% endif %}
    }
    {% endfor %}
{% endcall %}
