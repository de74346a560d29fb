// Fills or copies elements at any strides. A slot is an element, or if packed a word of a run.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "common/storage.wgsl" import bits, input, output %}

{% call parameters(rank) %}
    dst_origin: u32,
    src_origin: u32,
    slots: u32,
    slots_per_run: u32,
    run_len: u32,
    src_step: u32,
    {% if is_fill %}
    pattern: vec4u,
    {% endif %}
{% endcall %}

{{ output(width) }}
{% if is_rounded %}
{{ input("src", 1, 4, "f32") }}
{% include "common/half.wgsl" %}
{% elif not is_fill %}
{{ input("src", 1, width) }}
{% endif %}

fn fetch(at: u32) -> {{ bits(width) }} {
    {% if is_fill and width < 4 %}
    return params.pattern.x & {{ 256 ** width - 1 }}u;
    {% elif is_fill %}
    return params.pattern.{{ "xyzw"[:width // 4] }};
    {% elif is_rounded %}
    return to_half(load_src(at));
    {% else %}
    return load_src(at);
    {% endif %}
}

{% if packed %}
{% include "copy/packed.wgsl" %}
{% endif %}

{% call entry_point(threads) %}
    let origins = vec2u(params.dst_origin, params.src_origin);
    {% for i in range(items) %}
    let slot{{ i }} = (group * {{ items }}u + {{ i }}u) * {{ threads }}u + thread;
    {% if packed %}
    if slot{{ i }} < params.slots {
        let at = origins + offsets(slot{{ i }} / params.slots_per_run).xy;
        write_word(at.x, params.run_len, slot{{ i }} % params.slots_per_run, at.y, params.src_step);
    }
    {% else %}
    // Clamped rather than guarded, so that all the loads are in flight together.
    let at{{ i }} = origins + offsets(min(slot{{ i }}, params.slots - 1u)).xy;
    {% endif %}
    {% endfor %}
    {% if not packed %}
    {% for i in range(items) %}
    let value{{ i }} = fetch(at{{ i }}.y);
    {% endfor %}
    {% for i in range(items) %}
    if slot{{ i }} < params.slots {
        store_dst(at{{ i }}.x, value{{ i }});
    }
    {% endfor %}
    {% endif %}
{% endcall %}
