// Pools or resizes. Backwards, each input gathers from the outputs that took it, so the sums have a
// fixed order. An invocation takes a window, or a workgroup does if `is_shared`.
{% from "common/launch.wgsl" import entry_point %}
{% from "network/operands.wgsl" import declare, indices, unravel %}
{% set space = range(2, rank) | list %}
{% set is_sliding = blend in ["Max", "Average"] and not is_adaptive %}
{% set is_smooth = blend in ["SmoothLinear", "SmoothCubic"] %}
{% set divides = blend == "Average" or is_smooth %}
{% set picks = blend == "Max" and not is_backward %}
{% set input, output = ["dst", "src"] if is_backward else ["src", "dst"] %}

{% call declare() %}
    counts_padding: u32,
    // Zero if it is the size of the window.
    divisor: i32,
    is_centred: u32,
    {% for axis in space %}
    {% if is_sliding %}
    start{{ axis }}: i32,
    stride{{ axis }}: u32,
    dilation{{ axis }}: u32,
    taps{{ axis }}: u32,
    {% elif not is_adaptive %}
    scale_low{{ axis }}: u32,
    scale_high{{ axis }}: u32,
    {% endif %}
    {% endfor %}
{% endcall %}
{% include "network/spans.wgsl" %}

{% if picks %}
// The index is all ones until there is a value.
struct Total {
    value: Item,
    index: u32,
}

fn nothing() -> Total {
    return Total(lowest_{{ item }}(), ~0u);
}

fn combine(a: Total, b: Total) -> Total {
    var wins = (b.value > a.value) | ((b.value == a.value) & (b.index < a.index));
    if isnan_{{ item }}(a.value) | isnan_{{ item }}(b.value) {
        wins = isnan_{{ item }}(b.value) & (!isnan_{{ item }}(a.value) | (b.index > a.index));
    }
    return Total(select(a.value, b.value, wins), select(a.index, b.index, wins));
}
{% else %}
alias Total = Item;

fn nothing() -> Total {
    return Total();
}

fn combine(a: Total, b: Total) -> Total {
    return a + b;
}
{% endif %}
{% if is_shared %}

var<workgroup> totals: array<Total, {{ threads }}>;
{% endif %}

{# The index of an input among those of its channel. #}
{% macro flat(prefix) -%}
{% for axis in space %}({% endfor %}0u{% for axis in space %} * params.{{ input }}_len{{ axis }} + {{ prefix }}{{ axis }}){% endfor %}
{%- endmacro %}

{% macro product(output_prefix, input_prefix) -%}
({% for axis in space %}{{ " * " if not loop.first }}weight_of(axis{{ axis }}, {{ output_prefix }}{{ axis }}, {{ input_prefix }}{{ axis }}){% endfor %})
{%- endmacro %}

{% macro divisor(prefix) -%}
select(Item(1){% for axis in space %} * divisor_of(axis{{ axis }}, {{ prefix }}{{ axis }}){% endfor %}, Item(params.divisor), params.divisor != 0)
{%- endmacro %}

{# Takes in the element of `src` whose indices are `t<axis>` steps into the spans. #}
{% macro visit() %}
        {% for axis in space %}
        let j{{ axis }} = span{{ axis }}.first + t{{ axis }} * span{{ axis }}.step;
        {% endfor %}
        {% set arguments %}i0, i1, {% for axis in space %}j{{ axis }}, {% endfor %}{% endset %}
        if true{% for axis in space %} & (j{{ axis }} < params.src_len{{ axis }}){% endfor %} {
            let value = read_src(src_at({{ arguments }}));
            {% if picks %}
            total = combine(total, Total(value, {{ flat("j") }}));
            {% elif blend == "Max" %}
            total += select(Item(), value, read_indices(indices_at({{ arguments }})) == {{ flat("i") }});
            {% elif blend == "Nearest" and not is_backward %}
            total = value;
            {% elif is_backward %}
            total += value * {{ product("j", "i") }}{{ " / " ~ divisor("j") if divides }};
            {% else %}
            total += value * {{ product("i", "j") }};
            {% endif %}
        }
{% endmacro %}

{% call entry_point(threads) %}
    let result = {{ "group" if is_shared else "group * " ~ threads ~ "u + thread" }};
    if result >= 1u{% for axis in range(rank) %} * params.dst_len{{ axis }}{% endfor %} {
        return;
    }
{{ unravel("dst", range(rank), "result") }}
    {% for axis in space %}
    let axis{{ axis }} = Axis(
        params.{{ input }}_len{{ axis }},
        params.{{ output }}_len{{ axis }},
        {% if is_sliding %}
        params.start{{ axis }}, params.stride{{ axis }}, params.dilation{{ axis }}, params.taps{{ axis }},
        {% elif not is_adaptive %}
        number(params.scale_low{{ axis }}, params.scale_high{{ axis }}),
        {% endif %}
    );
    let span{{ axis }} = {{ "outputs_of" if is_backward else "inputs_of" }}(axis{{ axis }}, i{{ axis }});
    {% endfor %}

    var total = nothing();
    {% if is_shared %}
    for (var tap = thread; tap < 1u{% for axis in space %} * span{{ axis }}.count{% endfor %}; tap += {{ threads }}u) {
        var rest = tap;
        {% for axis in space | reverse %}
        let t{{ axis }} = rest % span{{ axis }}.count;
        rest /= span{{ axis }}.count;
        {% endfor %}
{{ visit() }}
    }
    for (var half = {{ threads // 2 }}u; half > 0u; half /= 2u) {
        if thread >= half && thread < 2u * half {
            totals[thread] = total;
        }
        workgroupBarrier();
        if thread < half {
            total = combine(total, totals[thread + half]);
        }
    }
    if thread != 0u {
        return;
    }
    {% else %}
    {% for axis in space %}
    for (var t{{ axis }} = 0u; t{{ axis }} < span{{ axis }}.count; t{{ axis }}++) {
    {% endfor %}
{{ visit() }}
    {% for axis in space %}
    }
    {% endfor %}
    {% endif %}

    let at = dst_at({{ indices(range(rank)) }});
    {% if picks %}
    write_dst(at, total.value);
    {% if "indices" in names %}
    write_indices(indices_at({{ indices(range(rank)) }}), total.index);
    {% endif %}
    {% elif divides and not is_backward %}
    write_dst(at, total / {{ divisor("i") }});
    {% else %}
    write_dst(at, total);
    {% endif %}
{% endcall %}
