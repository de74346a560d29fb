// Finishes a convolution whose k was cut into chunks.
{% from "common/launch.wgsl" import entry_point %}
{% from "network/operands.wgsl" import declare, indices, team_total, unravel %}

{% call declare() %}
    has_bias: u32,
    accumulates: u32,
    lane_bits: u32,
    lanes_adjacent: u32,
{% endcall %}
{% include "common/lanes.wgsl" %}
{{ team_total("sum_up") }}

{% call entry_point(threads) %}
    let team = join_team(thread);
    let result = group * team.teams + team.index;
    let column = min(result, params.parts_len1 - 1u);
    var sum = Item();
    for (var chunk = team.lane; chunk < params.parts_len0; chunk += 4u * team.lanes) {
        {% for i in range(4) %}
        var part{{ i }} = Item();
        if chunk + {{ i }}u * team.lanes < params.parts_len0 {
            part{{ i }} = read_parts(parts_at(chunk + {{ i }}u * team.lanes, column));
        }
        {% endfor %}
        sum += (part0 + part1) + (part2 + part3);
    }
    sum = sum_up(team, thread, sum);
    if team.lane != 0u || result != column {
        return;
    }
{{ unravel("y", range(rank), "result") }}
    let at = y_at({{ indices(range(rank)) }});
    if params.has_bias != 0u {
        sum += read_bias(bias_at(i1, i2));
    }
    if params.accumulates != 0u {
        sum += read_y(at);
    }
    write_y(at, sum);
{% endcall %}
