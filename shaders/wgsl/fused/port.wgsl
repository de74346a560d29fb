{# What stands in for the buffer `name` of another kernel: a formula in place of each load, or after
   each store. The kernel moves `lanes` elements at a time as a `type`, and the formula `count`. #}
{% from "common/optimism.wgsl" import evaluated %}
{% from "common/storage.wgsl" import bits %}
{% from "common/walk.wgsl" import walk_fields, walk %}
{% from "fused/operand.wgsl" import operand, operand_fields, scalar %}
{% set prefix = name ~ "_" %}
{% set count = 4 if lanes == 4 and has_runs else 1 %}
{% set values = "array<" ~ bits(width) ~ ", " ~ count ~ ">" %}
{% if wants_fields %}
    {{ prefix }}base: u32,
    {{ prefix }}last: u32,
{{ operand_fields(prefix, scalars, operands) }}
{{ walk_fields(prefix ~ "locate", rank, operands | length) }}
    {% for i in range(padding) %}
    {{ prefix }}padding{{ i }}: u32,
    {% endfor %}
{% else %}
{{ walk(prefix ~ "locate", rank, operands | length) }}
{% for facts in operands %}
{{ operand(prefix ~ "operand" ~ loop.index0, facts, count) }}
{% endfor %}
{{ formula }}

fn {{ prefix }}apply(index: u32{{ ", given: " ~ values if is_output }}){{ " -> " ~ values if not is_output }} {
    // A kernel may read a vector that reaches past the end.
    let at = {{ prefix }}locate(min(params.{{ prefix }}base + index, params.{{ prefix }}last));
    {% for source in sources if source.kind == "Operand" %}
    let x{{ source.input }} = read_{{ prefix }}operand{{ source.number }}(at.in{{ source.number }}, params.{{ prefix }}step{{ source.number }});
    {% endfor %}
    {% call(form, doubts) evaluated("results", has_plain_form) %}array(
        {% for i in range(count) %}
        to_bits_{{ dtype }}({{ prefix }}formula{{ form }}(
            {% for source in sources %}
            {% if source.kind == "Operand" %}
            x{{ source.input }}[{{ i }}],
            {% elif source.kind == "Scalar" %}
            {{ scalar(prefix, source.number, scalars[source.number]) }},
            {% else %}
            given[{{ i }}],
            {% endif %}
            {% endfor %}
            {{ doubts }}
        )),
        {% endfor %}
    ){% endcall %}
    {% if is_output %}
    write_{{ prefix }}operand0(at.in0, params.{{ prefix }}step0, results);
    {% else %}
    return results;
    {% endif %}
}

{% set raw = "vec4u" if lanes == 4 else bits(width) %}
{% if is_output %}
fn store_{{ name }}(at: u32, value: {{ type }}) {
    let raw = {{ "bitcast<" ~ raw ~ ">" if type != raw }}(value);
    {% if lanes == 1 %}
    {{ prefix }}apply(at, array(raw));
    {% elif count == 4 %}
    {{ prefix }}apply(at * 4u, array(raw.x, raw.y, raw.z, raw.w));
    {% else %}
    for (var i = 0u; i < 4u; i++) {
        {{ prefix }}apply(at * 4u + i, array(raw[i]));
    }
    {% endif %}
}

{% if lanes == 4 %}
// With whole runs of four there is no odd word to store.
fn store_{{ name }}_word(at: u32, word: u32) {
    {{ prefix ~ "apply(at, array(word));" if count == 1 }}
}
{% endif %}

// Only a kernel that adds to an earlier launch would ask, and such a one is never fused.
fn load_{{ name }}(at: u32) -> {{ type }} {
    return {{ type }}();
}
{% else %}
fn load_{{ name }}(at: u32) -> {{ type }} {
    {% if lanes == 1 %}
    let raw = {{ prefix }}apply(at)[0];
    {% elif count == 4 %}
    let values = {{ prefix }}apply(at * 4u);
    let raw = vec4u(values[0], values[1], values[2], values[3]);
    {% else %}
    let raw = vec4u({% for i in range(4) %}{{ prefix }}apply(at * 4u + {{ i }}u)[0], {% endfor %});
    {% endif %}
    return {{ "bitcast<" ~ type ~ ">" if type != raw }}(raw);
}
{% endif %}
{% endif %}
