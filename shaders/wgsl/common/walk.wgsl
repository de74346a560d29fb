{# Positions in any number of operands: the shader's side of `Params::walk`. #}

{# The fields of the walk `name`. Unused axes have the length one. #}
{% macro walk_fields(name, rank, operands) %}
    {% for operand in range(operands) %}
    {{ name }}_origin{{ operand }}: u32,
    {% endfor %}
    {% for axis in range(rank) %}
    {% if not loop.last %}
    {{ name }}_len{{ axis }}: u32,
    {% endif %}
    {% for operand in range(operands) %}
    {{ name }}_stride{{ axis }}of{{ operand }}: u32,
    {% endfor %}
    {% endfor %}
{% endmacro %}

{# Declares the function `name`, which gives the position of the `index`th point in each operand. #}
{% macro walk(name, rank, operands) %}
struct {{ name }}Positions {
    {% for operand in range(operands) %}
    in{{ operand }}: u32,
    {% endfor %}
}

fn {{ name }}(index: u32) -> {{ name }}Positions {
    let rest0 = index;
    {% for axis in range(rank - 1) %}
    let rest{{ axis + 1 }} = rest{{ axis }} / params.{{ name }}_len{{ axis }};
    let index{{ axis }} = rest{{ axis }} - rest{{ axis + 1 }} * params.{{ name }}_len{{ axis }};
    {% endfor %}
    let index{{ rank - 1 }} = rest{{ rank - 1 }};
    return {{ name }}Positions(
        {% for operand in range(operands) %}
        params.{{ name }}_origin{{ operand }}
            {% for axis in range(rank) %}
            + index{{ axis }} * params.{{ name }}_stride{{ axis }}of{{ operand }}{{ "," if loop.last }}
            {% endfor %}
        {% endfor %}
    );
}
{% endmacro %}
