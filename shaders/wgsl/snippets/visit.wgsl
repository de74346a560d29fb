{# Runs the caller's statements for the `lanes` indices from `position`, with the elements of the own
   arrays in place for the snippets of the input or of the output. #}
{% macro visit(arrays, lanes, is_output) %}
    {% set own = arrays | selectattr("is_own") | list %}
    {% set read = own | selectattr("is_read_by_output" if is_output else "is_read_by_input") | map(attribute="number") | list %}
    {% set written = own | selectattr("is_written") | map(attribute="number") | list if is_output else [] %}
    {% for n in read %}
    let old{{ n }} = fetch_own{{ n }}(position, end);
    {% endfor %}
    {% for lane in range(lanes) %}
    {% for n in read %}
    own{{ n }} = old{{ n }}[{{ lane }}];
    {% endfor %}
    {% for n in written %}
    wrote{{ n }} = false;
    {% endfor %}
{{ caller(lane) }}
    {% for n in written %}
    let new{{ n }}lane{{ lane }} = own{{ n }};
    let wrote{{ n }}lane{{ lane }} = wrote{{ n }};
    {% endfor %}
    {% endfor %}
    {% for n in written %}
    put_own{{ n }}(
        position,
        array<wycl_Element{{ n }}, {{ lanes }}>({% for lane in range(lanes) %}new{{ n }}lane{{ lane }}, {% endfor %}),
        array({% for lane in range(lanes) %}wrote{{ n }}lane{{ lane }}, {% endfor %}),
    );
    {% endfor %}
{% endmacro %}
