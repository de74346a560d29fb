{# Sets `name` to what the caller gives. The caller puts its first argument after the name of each formula
   and its second after the arguments. With `has_plain_form`, one branch serves all the rare cases. #}
{% macro evaluated(name, has_plain_form) %}
{% if has_plain_form %}
    var doubts_{{ name }} = false;
    var {{ name }} = {{ caller("_plain", "&doubts_" ~ name) }};
    if doubts_{{ name }} {
        {{ name }} = {{ caller("", "") }};
    }
{% else %}
    let {{ name }} = {{ caller("", "") }};
{% endif %}
{% endmacro %}
