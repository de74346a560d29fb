// Readies the slots of a chained scan.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% set status_binding = 0 %}

{% call parameters(rank) %}
    seed_origin: u32,
    slots: u32,
    slots_per_line: u32,
{% endcall %}

{% include "scan/operator.wgsl" %}
{% include "scan/status.wgsl" %}

{% if has_seeds %}
@group(0) @binding(1) var<storage, read_write> seeds: array<Item>;
{% endif %}

{% call entry_point(threads) %}
    let slot = group * {{ threads }}u + thread;
    if slot >= params.slots {
        return;
    }
    if slot % params.slots_per_line == 1u {
        {% if has_seeds %}
        publish(slot, PREFIX, seeds[params.seed_origin + offsets(slot / params.slots_per_line).z]);
        {% else %}
        publish(slot, PREFIX, IDENTITY);
        {% endif %}
    } else {
        publish(slot, PENDING, Item());
    }
{% endcall %}
