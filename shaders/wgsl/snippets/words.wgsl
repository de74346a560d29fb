{# Between a scalar of any type and one or two words. #}

{% macro to_words(scalar, x) -%}
{% if scalar == "f64" %}to_bits_f64({{ x }}).x, to_bits_f64({{ x }}).y
{%- elif scalar in ["i64", "u64"] %}u32(bitcast<u64>({{ x }})), u32(bitcast<u64>({{ x }}) >> 32u)
{%- elif scalar in ["f16", "f32"] %}bitcast<u32>(f32({{ x }}))
{%- elif scalar == "i16" %}u32(i32({{ x }}))
{%- else %}u32({{ x }})
{%- endif %}
{%- endmacro %}

{# The words are `prefix` followed by the numbers from `first`. #}
{% macro from_words(scalar, prefix, first) -%}
{% set low = prefix ~ first %}
{% set high = prefix ~ (first + 1) %}
{% if scalar == "f64" %}from_bits_f64(vec2u({{ low }}, {{ high }}))
{%- elif scalar in ["i64", "u64"] %}bitcast<{{ scalar }}>(u64({{ low }}) | (u64({{ high }}) << 32u))
{%- elif scalar in ["f16", "f32"] %}{{ scalar }}(bitcast<f32>({{ low }}))
{%- elif scalar == "i16" %}i16(i32({{ low }}))
{%- else %}{{ scalar }}({{ low }})
{%- endif %}
{%- endmacro %}

{# The words of `value`, whose scalars are `members`, and then those of the caller. #}
{% macro to_item(members, value, rest) -%}
Item({% for member in members %}{{ to_words(member.scalar, value ~ member.path) }}, {% endfor %}{{ rest }})
{%- endmacro %}

{# Each call costs a driver time to compile, and the kernels have hundreds of these. #}
{% macro to_value(members, item) -%}
{{ "gather(" ~ item ~ ")" if members[0].path else from_words(members[0].scalar, item ~ ".word", 0) }}
{%- endmacro %}
