{# The fields that `snippets/arrays.rs` adds to the parameters of a kernel. #}
    count: u32,
    chunks: u32,
    {% for array in arrays %}
    origin{{ array.number }}: u32,
    len{{ array.number }}: u32,
    {% if array.format == "u8x4" %}
    // The bits of the last word that belong to the array.
    tail{{ array.number }}: u32,
    {% endif %}
    {% endfor %}
    {% for value in values %}
    {% set number = loop.index0 %}
    {% for word in range(value.words) %}
    value{{ number }}word{{ word }}: u32,
    {% endfor %}
    {% endfor %}
