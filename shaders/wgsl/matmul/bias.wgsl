{# If `has_bias`: a vector of `Item`s that is added to each row of a contiguous result. #}

{% macro bias_fields() %}
    {% if has_bias %}
    bias_origin: u32,
    bias_len: u32,
    // What takes a position in `dst` to its column, modulo the length.
    bias_phase: u32,
    {% endif %}
{% endmacro %}

{% macro bias_of(binding, type) %}
{% if has_bias %}
@group(0) @binding({{ binding }}) var<storage> bias: array<Item>;

fn bias_of(at: u32) -> {{ type }} {
    let first = params.bias_origin + (at * {{ 4 if stores_vectors else 1 }}u + params.bias_phase) % params.bias_len;
    return {{ type }}({% for i in range(4 if stores_vectors else 1) %}bias[first + {{ i }}u], {% endfor %});
}
{% endif %}
{% endmacro %}
