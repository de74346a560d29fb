{# What the kernels of layers share with `stage.rs`. #}
{% from "common/launch.wgsl" import parameters %}
{% from "common/storage.wgsl" import input, output %}

{# Declares the operands, and `params` with the caller's fields after their layouts.

   Each has `<name>_at`, which takes its indices to a position, and `read_<name>`, which widens to
   `Item` or narrows an index, to all ones if it is out of reach. Outputs have `write_<name>`. The
   `f32` operand that `vectors` names is read in fours. Those for which `raw` has a width have only
   `load_<name>` and `store_<name>`, which move that many bytes. #}
{% macro declare(vectors=none, raw={}) %}
{% set fields = caller() %}
alias Item = {{ item }};
alias Four = vec4<Item>;

{% call parameters() %}
    {% for operand in operands %}
    {{ operand.name }}_origin: u32,
    {% for axis in range(operand.rank) %}
    {{ operand.name }}_len{{ axis }}: u32,
    {{ operand.name }}_step{{ axis }}: u32,
    {% endfor %}
    {% endfor %}
{{ fields }}
{% endcall %}

{% for operand in operands %}
{% set name, dtype = operand.name, operand.dtype %}
{% set raw_width = raw[name] if name in raw else none %}
{% if raw_width %}
{{ output(raw_width, none, name, loop.index0) if operand.is_written else input(name, loop.index0, raw_width) }}
{% elif operand.is_written %}
{{ output(operand.width, none, name, loop.index0) }}

{% if dtype == "i64" %}
fn write_{{ name }}(at: u32, index: u32) {
    store_{{ name }}(at, vec2u(index, 0u));
}
{% else %}
fn write_{{ name }}(at: u32, value: Item) {
    store_{{ name }}(at, to_bits_{{ dtype }}({{ dtype }}_from_{{ item }}(value)));
}
{% endif %}
{% else %}
{{ input(name, loop.index0, operand.width, "Four" if name == vectors else none) }}
{% endif %}

{% if raw_width %}
{% elif name == vectors %}
fn read_{{ name }}(at: u32) -> Four {
    return load_{{ name }}(at);
}
{% elif dtype == "i64" %}
fn read_{{ name }}(at: u32) -> u32 {
    let words = load_{{ name }}(at);
    return select(~0u, words.x, words.y == 0u);
}
{% elif dtype == "bool" %}
fn read_{{ name }}(at: u32) -> Item {
    return select(lowest_{{ item }}(), Item(), load_{{ name }}(at) != 0u);
}
{% else %}
fn read_{{ name }}(at: u32) -> Item {
    return {{ item }}_from_{{ dtype }}(from_bits_{{ dtype }}(load_{{ name }}(at)));
}
{% endif %}

fn {{ name }}_at({% for axis in range(operand.rank) %}i{{ axis }}: u32, {% endfor %}) -> u32 {
    return params.{{ name }}_origin{% for axis in range(operand.rank) %} + i{{ axis }} * params.{{ name }}_step{{ axis }}{% endfor %};
}
{% endfor %}

fn number(low: u32, high: u32) -> Item {
    return from_bits_{{ item }}({{ "low" if item == "f32" else "vec2u(low, high)" }});
}
{% endmacro %}

{# Declares `i<axis>` for each of `axes`: the indices of the `index`th element of those axes of `name`. #}
{% macro unravel(name, axes, index) %}
    {% for axis in axes | reverse %}
    {% set rest = index if loop.first else "above" ~ loop.previtem %}
    {% if loop.last %}
    let i{{ axis }} = {{ rest }};
    {% else %}
    let above{{ axis }} = {{ rest }} / params.{{ name }}_len{{ axis }};
    let i{{ axis }} = {{ rest }} - above{{ axis }} * params.{{ name }}_len{{ axis }};
    {% endif %}
    {% endfor %}
{% endmacro %}

{# Those indices as arguments. #}
{% macro indices(axes) %}{% for axis in axes %}i{{ axis }}, {% endfor %}{% endmacro %}

{# Declares the function `name`, which gives each lane of a team the combination of all their values. #}
{% macro team_total(name, combine="") %}
var<workgroup> {{ name }}_shares: array<Item, {{ threads }}>;

fn {{ name }}(team: Team, thread: u32, own: Item) -> Item {
    if team.lanes == 1u {
        return own;
    }
    var total = own;
    {{ name }}_shares[thread] = total;
    for (var half = team.lanes / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if team.lane < half {
            let other = {{ name }}_shares[thread + half * team.gap];
            total = {{ combine ~ "(total, other)" if combine else "total + other" }};
            {{ name }}_shares[thread] = total;
        }
    }
    workgroupBarrier();
    return {{ name }}_shares[thread - team.lane * team.gap];
}
{% endmacro %}
