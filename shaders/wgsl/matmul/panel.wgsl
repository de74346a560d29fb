{# Moves an input through workgroup memory, a panel of `size` rows or columns by `depth` at a time.
   Whatever the input's layout, the panel holds vectors of four rows or columns, k by k.

   Each invocation stages a few units in registers. A unit is one vector of the panel; or, where the
   input's own vectors run along k, four of them, which the invocation transposes. #}

{% macro pitch(panel) %}{{ panel.size // 4 + (1 if panel.is_along_k else 0) }}u{% endmacro %}

{# Calls its caller with the name of each unit, and the condition for the invocation to have it. #}
{% macro each_unit(panel) %}
{% set units = panel.size // 4 * depth // (4 if is_vector and panel.is_along_k else 1) %}
{% for first in range(0, units, threads) %}
{{ caller(panel.name ~ loop.index0, "thread < " ~ (units - first) ~ "u" if first + threads > units else "true", first) }}
{%- endfor %}
{% endmacro %}

{% macro declare(panel) %}
var<workgroup> {{ panel.name }}_panels: array<Four, 2u * {{ depth }}u * {{ pitch(panel) }}>;
{% endmacro %}

{# Places the units. Rows past the edge repeat the last ones; their results are never stored. #}
{% macro prepare(panel, origin, corner, len) %}
{% set across = "params." ~ panel.name ~ "_step_across" %}
{% set along = "params." ~ panel.name ~ "_step_k" %}
{% set ks = 4 if is_vector and panel.is_along_k else 1 %}
{% set per = "4u" if is_vector else "1u" %}
{% call(unit, is_mine, first) each_unit(panel) %}
    {% if panel.is_along_k %}
    let {{ unit }}_k = (thread + {{ first }}u) % {{ depth // ks }}u * {{ ks }}u;
    let {{ unit }}_four = (thread + {{ first }}u) / {{ depth // ks }}u;
    {% else %}
    let {{ unit }}_k = (thread + {{ first }}u) / {{ panel.size // 4 }}u;
    let {{ unit }}_four = (thread + {{ first }}u) % {{ panel.size // 4 }}u;
    {% endif %}
    let {{ unit }}_slot = {{ unit }}_k * {{ pitch(panel) }} + {{ unit }}_four;
    let {{ unit }}_line = {{ origin }} + {{ unit }}_k * {{ along }};
    {% if is_vector and not panel.is_along_k %}
    let {{ unit }}_at = ({{ unit }}_line + min({{ corner }} + {{ unit }}_four * 4u, {{ len }} - 4u)) / 4u;
    {% else %}
    let {{ unit }}_rows = min({{ corner }} + {{ unit }}_four * 4u + vec4u(0u, 1u, 2u, 3u), vec4u({{ len }} - 1u));
    let {{ unit }}_at = ({{ unit }}_line + {{ unit }}_rows * {{ across }}) / {{ per }};
    {% endif %}
    {% for i in range(ks) %}
    var {{ unit }}_staged{{ i }} = Four();
    {% endfor %}
{% endcall %}
{% endmacro %}

{# Loads the units of the panel that starts `k` further on, as far as `limit` within it. #}
{% macro fetch(panel, k, limit=none) %}
{% set read = "read_" ~ panel.name %}
    {
        let moved = i32({{ k }} * params.{{ panel.name }}_step_k){{ " >> 2u" if is_vector }};
{% call(unit, is_mine, first) each_unit(panel) %}
        if {{ is_mine }}{{ " && " ~ unit ~ "_k < " ~ limit if limit }} {
            let at = {{ unit }}_at + u32(moved);
            {% if not is_vector %}
            {{ unit }}_staged0 = Four({{ read }}(at.x), {{ read }}(at.y), {{ read }}(at.z), {{ read }}(at.w));
            {% elif panel.is_along_k %}
            {% for i in range(4) %}
            {{ unit }}_staged{{ i }} = {{ read }}(at[{{ i }}]);
            {% endfor %}
            {% else %}
            {{ unit }}_staged0 = {{ read }}(at);
            {% endif %}
        }
{% endcall %}
    }
{% endmacro %}

{# Writes the staged units to the panel `side`, which is 0 or 1. #}
{% macro stash(panel, side) %}
{% call(unit, is_mine, first) each_unit(panel) %}
    if {{ is_mine }} {
        let slot = {{ side }} * {{ depth }}u * {{ pitch(panel) }} + {{ unit }}_slot;
        {% if is_vector and panel.is_along_k %}
        {% for k in range(4) %}
        {{ panel.name }}_panels[slot + {{ k }}u * {{ pitch(panel) }}] = Four({% for i in range(4) %}{{ unit }}_staged{{ i }}[{{ k }}], {% endfor %});
        {% endfor %}
        {% else %}
        {{ panel.name }}_panels[slot] = {{ unit }}_staged0;
        {% endif %}
    }
{% endcall %}
{% endmacro %}

{# The `i`th vector that an invocation needs at `k`. Its vectors are spread evenly over the panel. #}
{% macro fragment(panel, side, k, i) -%}
{{ panel.name }}_panels[({{ side }} * {{ depth }}u + {{ k }}u) * {{ pitch(panel) }} + {{ i * panel.size // panel.each }}u + {{ panel.name }}_lane]
{%- endmacro %}
