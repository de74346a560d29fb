{# Moves an input through workgroup memory, a panel of `size` rows by `depth` at a time. (For `b`,
   read columns for rows.) Whatever the input's layout, a panel holds its rows side by side, k by k.

   Each invocation stages a few units of four elements in registers. A unit is four rows at one k,
   unless the input's own vectors run along k: then it is one of those, and is scattered. Such a
   panel is an array of scalars, since writing one component of a shared vector would be a race;
   compilers join the reads up again. #}

{# In vectors. The padding spreads writes along k over the banks. #}
{% macro pitch(panel) %}{{ panel.size // 4 + (1 if panel.is_along_k else 0) }}u{% endmacro %}

{# Calls its caller with each unit's name, the condition for the invocation to have it, and its index. #}
{% macro each_unit(panel) %}
{% set units = panel.size * depth // 4 %}
{% for first in range(0, units, threads) %}
{% set is_mine = "thread < " ~ (units - first) ~ "u" if first + threads > units else "true" %}
{{ caller(panel.name ~ loop.index0, is_mine, "(thread + " ~ first ~ "u)") }}
{%- endfor %}
{% endmacro %}

{% macro declare(panel) %}
{% set panels = panel.name ~ "_panels" %}
{% if panel.is_scattered %}
var<workgroup> {{ panels }}: array<Item, {{ 8 * depth }}u * {{ pitch(panel) }}>;
{% else %}
var<workgroup> {{ panels }}: array<Four, {{ 2 * depth }}u * {{ pitch(panel) }}>;
{% endif %}

fn {{ panel.name }}_four(at: u32) -> Four {
    {% if panel.is_scattered %}
    return Four({% for i in range(4) %}{{ panels }}[at * 4u + {{ i }}u], {% endfor %});
    {% else %}
    return {{ panels }}[at];
    {% endif %}
}
{% endmacro %}

{# Places the units, given the strides across and along k. Rows past the edge repeat the last ones;
   their results are never stored. #}
{% macro prepare(panel, origin, corner, len, across, along) %}
{% call(unit, is_mine, index) each_unit(panel) %}
    {% if panel.is_scattered %}
    let {{ unit }}_k = {{ index }} % {{ depth // 4 }}u * 4u;
    let {{ unit }}_row = {{ index }} / {{ depth // 4 }}u;
    let {{ unit }}_slot = {{ unit }}_k * {{ pitch(panel) }} * 4u + {{ unit }}_row;
    {% else %}
    let {{ unit }}_k = {{ index }} {{ "% " ~ depth if panel.is_along_k else "/ " ~ panel.size // 4 }}u;
    let {{ unit }}_four = {{ index }} {{ "/ " ~ depth if panel.is_along_k else "% " ~ panel.size // 4 }}u;
    let {{ unit }}_slot = {{ unit }}_k * {{ pitch(panel) }} + {{ unit }}_four;
    {% endif %}
    let {{ unit }}_line = {{ origin }} + {{ unit }}_k * {{ along }};
    {% if panel.is_scattered %}
    let {{ unit }}_at = ({{ unit }}_line + min({{ corner }} + {{ unit }}_row, {{ len }} - 1u) * {{ across }}) / 4u;
    {% elif is_vector %}
    let {{ unit }}_at = ({{ unit }}_line + min({{ corner }} + {{ unit }}_four * 4u, {{ len }} - 4u)) / 4u;
    {% else %}
    let {{ unit }}_rows = min({{ corner }} + {{ unit }}_four * 4u + vec4u(0u, 1u, 2u, 3u), vec4u({{ len }} - 1u));
    let {{ unit }}_at = {{ unit }}_line + {{ unit }}_rows * {{ across }};
    {% endif %}
    var {{ unit }}_staged = Four();
{% endcall %}
{% endmacro %}

{# Loads the units of the panel that starts `k` further on, as far as `limit` within it. #}
{% macro fetch(panel, k, limit, along) %}
{% set read = "read_" ~ panel.name %}
    {
        let moved = i32({{ k }} * {{ along }}){{ " >> 2u" if is_vector }};
{% call(unit, is_mine, index) each_unit(panel) %}
        if {{ is_mine }}{{ " && " ~ unit ~ "_k < " ~ limit if limit }} {
            let at = {{ unit }}_at + u32(moved);
            {% if is_vector %}
            {{ unit }}_staged = {{ read }}(at);
            {% else %}
            {{ unit }}_staged = Four({{ read }}(at.x), {{ read }}(at.y), {{ read }}(at.z), {{ read }}(at.w));
            {% endif %}
        }
{% endcall %}
    }
{% endmacro %}

{# Writes the staged units to the panel `side`, which is 0 or 1. #}
{% macro stash(panel, side) %}
{% call(unit, is_mine, index) each_unit(panel) %}
    if {{ is_mine }} {
        {% if panel.is_scattered %}
        {% for k in range(4) %}
        {{ panel.name }}_panels[({{ side }} * {{ depth }}u + {{ k }}u) * {{ pitch(panel) }} * 4u + {{ unit }}_slot] = {{ unit }}_staged[{{ k }}];
        {% endfor %}
        {% else %}
        {{ panel.name }}_panels[{{ side }} * {{ depth }}u * {{ pitch(panel) }} + {{ unit }}_slot] = {{ unit }}_staged;
        {% endif %}
    }
{% endcall %}
{% endmacro %}

{# The `i`th four rows that an invocation needs at `k`. Its fours are spread evenly over the panel. #}
{% macro fragment(panel, side, k, i) -%}
{{ panel.name }}_four(({{ side }} * {{ depth }}u + {{ k }}) * {{ pitch(panel) }} + {{ i * panel.size // panel.each }}u + {{ panel.name }}_lane)
{%- endmacro %}
