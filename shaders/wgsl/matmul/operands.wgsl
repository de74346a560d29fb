{# The buffers of a product: `dst` holds `Item`s, and `read_a` and `read_b` widen elements to them.
   If `is_vector`, the inputs move four elements at a time, and are indexed by vectors; so does
   `dst` if `stores_vectors`. With no `inputs`, the kernel declares the two itself. #}
{% from "common/storage.wgsl" import input, output %}
{% from "matmul/bias.wgsl" import bias_of %}
alias Item = {{ item }};
alias Four = vec4<Item>;
{% set type = "Four" if is_vector else "Item" %}
{% set result = "Four" if stores_vectors else "Item" %}

{{ output(4, result) }}
{% if is_half %}
{% include "common/half.wgsl" %}
{% endif %}
{% for name in inputs %}

{% if is_half and is_vector %}
{{ input(name, loop.index, 8) }}

fn read_{{ name }}(at: u32) -> Four {
    let pairs = load_{{ name }}(at);
    return Four(from_half(pairs.x), from_half(pairs.x >> 16u), from_half(pairs.y), from_half(pairs.y >> 16u));
}
{% else %}
{{ input(name, loop.index, width, type if width >= 4 else none) }}

fn read_{{ name }}(at: u32) -> {{ type }} {
    return {{ "from_half" if is_half }}(load_{{ name }}(at));
}
{% endif %}
{% endfor %}

{{ bias_of((inputs | length or 2) + 1, result) }}

// Stores a result, or adds it to those of earlier stretches of k.
fn write_result(at: u32, value: {{ result }}) {
    if params.accumulates != 0u {
        store_dst(at, load_dst(at) + value);
    } else {
        store_dst(at, value{{ " + bias_of(at)" if has_bias }});
    }
}
