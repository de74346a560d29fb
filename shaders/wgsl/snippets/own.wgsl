{# An array of which the snippets for `i` touch only element `i`. They work on a copy in registers,
   so that the elements of an invocation can move together. Part of `arguments.wgsl`. #}
{% set per_word = 4 // width %}
var<private> own{{ n }}: {{ element }};
var<private> wrote{{ n }}: bool;

fn read{{ n }}(index: u32) -> {{ element }} {
    return own{{ n }};
}

fn write{{ n }}(index: u32, value: {{ element }}) {
    own{{ n }} = {{ widen }}({{ narrow }}(value));
    wrote{{ n }} = true;
}

fn fetch_own{{ n }}(position: u32, end: u32) -> array<{{ element }}, {{ lanes }}> {
    {% if not array.in_quads %}
    return array<{{ element }}, {{ lanes }}>({% for lane in range(lanes) %}fetch{{ n }}(position + {{ lane }}u), {% endfor %});
    {% else %}
    {% if array.changes %}
    if position >= end {
        return array<{{ element }}, 4>();
    }
    {% endif %}
    let at = params.origin{{ n }} + select(0u, position, position < end);
    {% if width == 4 %}
    let quad = {{ name }}[at >> 2u];
    return array<{{ element }}, 4>(quad.x, quad.y, quad.z, quad.w);
    {% else %}
    {% for word in range(width) %}
    let word{{ word }} = {{ "atomicLoad(&" if array.is_written else "(" }}{{ name }}[(at >> {{ 3 - width }}u) + {{ word }}u]);
    {% endfor %}
    return array<{{ element }}, 4>(
        {% for lane in range(4) %}
        {{ widen }}((word{{ lane // per_word }} >> {{ lane % per_word * 8 * width }}u) & {{ 256 ** width - 1 }}u),
        {% endfor %}
    );
    {% endif %}
    {% endif %}
}

{% if array.is_written %}
fn put_own{{ n }}(position: u32, values: array<{{ element }}, {{ lanes }}>, wrote: array<bool, {{ lanes }}>) {
    let at = params.origin{{ n }} + position;
    {% if not array.in_quads %}
    {% for lane in range(lanes) %}
    if wrote[{{ lane }}] {
        put{{ n }}(position + {{ lane }}u, values[{{ lane }}]);
    }
    {% endfor %}
    {% elif width == 4 %}
    if wrote[0] & wrote[1] & wrote[2] & wrote[3] {
        {{ name }}[at >> 2u] = vec4(values[0], values[1], values[2], values[3]);
        return;
    }
    {% for lane in range(4) %}
    if wrote[{{ lane }}] {
        {{ name }}[at >> 2u].{{ "xyzw"[lane] }} = values[{{ lane }}];
    }
    {% endfor %}
    {% else %}
    {% for word in range(width) %}
    {% set covered = range(word * per_word, (word + 1) * per_word) %}
    let mask{{ word }} = 0u{% for lane in covered %} | select(0u, {{ (256 ** width - 1) * 256 ** (lane % per_word * width) }}u, wrote[{{ lane }}]){% endfor %};
    let bits{{ word }} = 0u{% for lane in covered %} | ({{ narrow }}(values[{{ lane }}]) << {{ lane % per_word * 8 * width }}u){% endfor %};
    store_{{ name }}_bits((at >> {{ 3 - width }}u) + {{ word }}u, mask{{ word }}, bits{{ word }} & mask{{ word }});
    {% endfor %}
    {% endif %}
}
{% endif %}
