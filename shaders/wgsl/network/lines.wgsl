// Takes the softmax of each line along the last axis, or normalises it. A team of lanes passes over
// a line three times; the cache serves the later two.
{% from "common/launch.wgsl" import entry_point %}
{% from "network/operands.wgsl" import declare, indices, team_total, unravel %}
{% set across = range(rank - 1) | list %}

{% call declare() %}
    lines: u32,
    lane_bits: u32,
    lanes_adjacent: u32,
    // The scale of a softmax, or the epsilon of a normalisation.
    number_low: u32,
    number_high: u32,
    first_row: u32,
{% endcall %}
{% include "common/lanes.wgsl" %}
{{ team_total("sum_up") }}

{# Calls its caller with the index and the value of each of the lane's elements before `end`. #}
{% macro each(end) %}
    for (var first = team.lane; first < {{ end }}; first += 4u * team.lanes) {
        // Clamped rather than guarded, so that all the loads are in flight together.
        {% for i in range(4) %}
        let index{{ i }} = first + {{ i }}u * team.lanes;
        let value{{ i }} = value_of({{ indices(across) }}min(index{{ i }}, {{ end }} - 1u));
        {% endfor %}
        {% for i in range(4) %}
        if index{{ i }} < {{ end }} {
{{ caller("index" ~ i, "value" ~ i) }}
        }
        {% endfor %}
    }
{% endmacro %}

fn value_of({% for axis in range(rank) %}i{{ axis }}: u32, {% endfor %}) -> Item {
    var value = read_x(x_at({{ indices(range(rank)) }}));
    {% if kernel == "softmax" %}
    // Pinned, so that no pass fuses the product with what follows and rounds differently.
    value = pin_{{ item }}(value * number(params.number_low, params.number_high));
    {% if "mask" in names %}
    value = pin_{{ item }}(value + read_mask(mask_at({{ indices(range(rank)) }})));
    {% endif %}
    {% endif %}
    return value;
}

{% if kernel == "softmax" %}
{{ team_total("greatest_of", "maximum_" ~ item) }}

// The exponential of a number that is not positive, and zero where that would be subnormal.
fn decay(x: Item) -> Item {
    let least = Item({{ -86 if item == "f32" else -708 }});
    return select(exp_{{ item }}(max(x, least)), Item(), x < least);
}
{% else %}
{{ team_total("sum_squares") }}
{% endif %}

{% call entry_point(threads) %}
    let team = join_team(thread);
    let line = group * team.teams + team.index;
{{ unravel("y", across, "min(line, params.lines - 1u)") }}
    let len = params.y_len{{ rank - 1 }};
    {% if kernel == "softmax" %}
    let end = {{ "min(len, params.first_row + i2 + 1u)" if line == "CausalSoftmax" else "len" }};
    var greatest = lowest_{{ item }}();
{% call(index, value) each("end") %}
            greatest = maximum_{{ item }}(greatest, {{ value }});
{% endcall %}
    greatest = greatest_of(team, thread, greatest);
    var sum = Item();
{% call(index, value) each("end") %}
            sum += decay({{ value }} - greatest);
{% endcall %}
    sum = sum_up(team, thread, sum);
    if line >= params.lines {
        return;
    }

    let is_usual = isfinite_{{ item }}(greatest);
    {% if line in ["SafeSoftmax", "CausalSoftmax"] %}
    let unusual = select(nan_{{ item }}(), Item(), isinf_{{ item }}(greatest) & signbit_{{ item }}(greatest));
    {% else %}
    let unusual = nan_{{ item }}();
    {% endif %}
    let of_sum = {{ "log" if line == "LogSoftmax" else "reciprocal" }}_{{ item }}(sum);
{% call(index, value) each("end") %}
            {% if line == "LogSoftmax" %}
            let result = pin_{{ item }}({{ value }} - greatest) - of_sum;
            {% else %}
            let result = decay({{ value }} - greatest) * of_sum;
            {% endif %}
            write_y(y_at({{ indices(across) }}{{ index }}), select(unusual, result, is_usual));
{% endcall %}
    {% if line == "CausalSoftmax" %}
    for (var index = end + team.lane; index < len; index += team.lanes) {
        write_y(y_at({{ indices(across) }}index), Item());
    }
    {% endif %}
    {% else %}
    var sum = Item();
{% call(index, value) each("len") %}
            sum += {{ value }};
{% endcall %}
    let mean = divide_{{ item }}(sum_up(team, thread, sum), Item(len));
    var squares = Item();
{% call(index, value) each("len") %}
            squares += ({{ value }} - mean) * ({{ value }} - mean);
{% endcall %}
    let variance = divide_{{ item }}(sum_squares(team, thread, squares), Item(len));
    let scale = rsqrt_{{ item }}(variance + number(params.number_low, params.number_high));
    if line >= params.lines {
        return;
    }

{% call(index, value) each("len") %}
            write_y(y_at(i0, {{ index }}), pin_{{ item }}({{ value }} - mean) * scale
                {{ "* read_weight(weight_at(" ~ index ~ "))" if "weight" in names }}
                {{ "+ read_bias(bias_at(" ~ index ~ "))" if "bias" in names }});
{% endcall %}
    if team.lane == 0u {
        write_means(means_at(i0), mean);
        write_scales(scales_at(i0), scale);
    }
    {% endif %}
{% endcall %}
