// Gives each result of a convolution a team of lanes that share its sum: for those that would leave
// most of a tile empty, as depthwise ones do.
{% from "common/launch.wgsl" import entry_point %}
{% from "network/operands.wgsl" import declare, indices, team_total, unravel %}
{% from "network/taps.wgsl" import tap_fields, tap_functions %}

{% call declare() %}
{{ tap_fields() }}
    lane_bits: u32,
    lanes_adjacent: u32,
{% endcall %}
{{ tap_functions() }}
{% include "common/lanes.wgsl" %}
{{ team_total("sum_up") }}

{% call entry_point(threads) %}
    let team = join_team(thread);
    let results = params.columns * params.y_len1 * params.y_len2;
    let blocks = (results - 1u) / team.teams + 1u;
    let chunk = group / blocks;
    let result = (group - chunk * blocks) * team.teams + team.index;
{{ unravel("y", range(rank), "min(result, results - 1u)") }}
    let corner = corner_of(i0, i1, {{ indices(range(3, rank)) }});
    let weights = params.w_origin + i1 * params.w_step0 + i2 * params.w_step1;
    let end = min((chunk + 1u) * params.chunk_len, params.k);

    var sum = Item();
    var k = chunk * params.chunk_len + team.lane;
    var tap = Tap();
    if k > 0u {
        tap = tap_of(k);
    }
    while k < end {
        // Three at a time, so that their loads are in flight together.
        {% for i in range(3) %}
        var x{{ i }} = Item();
        var w{{ i }} = Item();
        if k < end {
            w{{ i }} = read_w(weights + k);
        }
        if (k < end) & is_inside(corner, tap) {
            x{{ i }} = read_x(corner.at + distance_of(tap));
        }
        tap = leap(tap);
        k += team.lanes;
        {% endfor %}
        sum += x0 * w0 + x1 * w1 + x2 * w2;
    }

    sum = sum_up(team, thread, sum);
    if team.lane == 0u && result < results {
        write_y(y_at({{ indices(range(rank)) }}) + chunk * results, sum + bias_of(i1, i2));
    }
{% endcall %}
