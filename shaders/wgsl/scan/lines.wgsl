// Scans or reduces chunks of lines, with no word between workgroups. The invocations are shared
// out as lanes to several lines, and walk along them in rounds.
{# `family` is as in `chained.wgsl`. #}
{% from "common/launch.wgsl" import parameters, entry_point %}
{% if item == "f64" %}
enable wgpu_f64;
{% endif %}

{% call parameters(rank) %}
    dst_origin: u32,
    src_origin: u32,
    seed_origin: u32,
    dst_step: u32,
    src_step: u32,
    // Between the seeds of a line's chunks.
    seed_step: u32,
    len: u32,
    chunk_len: u32,
    lines: u32,
    // The base-2 logarithm of the lanes on each line.
    lane_bits: u32,
    // Whether neighbouring invocations are on one line, rather than on neighbouring lines.
    lanes_adjacent: u32,
    flags: u32,
{% if family == "snippets" %}
{% include "snippets/params.wgsl" %}
{% endif %}
{% endcall %}

{% include family ~ "/operator.wgsl" %}
{% include family ~ "/quad.wgsl" %}
{% include "common/lanes.wgsl" %}

{% if has_seeds %}
@group(0) @binding({{ 0 if family == "snippets" else 2 if stores and not in_place else 1 }}) var<storage, read_write> seeds: array<Item>;
{% endif %}

// The halves alternate, so that each step needs one barrier.
var<workgroup> totals: array<Item, {{ 2 * threads }}>;

{% call entry_point(threads) %}
    {% if family == "snippets" %}
    prepare();
    {% endif %}
    let team = join_team(thread);
    let blocks = (params.lines - 1u) / team.teams + 1u;
    let chunk = group / blocks;
    let line = group % blocks * team.teams + team.index;
    let at = vec3u(params.dst_origin, params.src_origin, params.seed_origin) + offsets(min(line, params.lines - 1u));
    let begin = chunk * params.chunk_len;
    let chunk_end = begin + min(params.chunk_len, params.len - begin);
    let end = select(0u, chunk_end, line < params.lines);

    // All that came before this round. Only the first lane of a line holds it.
    var carry = IDENTITY;
    {% if has_seeds %}
    let seed = at.z + chunk * params.seed_step;
    let owns_seed = team.lane == 0u && line < params.lines;
    if owns_seed && (params.flags & SEEDED) != 0u {
        carry = seeds[seed];
    }
    {% endif %}

    var side = 0u;
    for (var round = begin; round < chunk_end; round += team.lanes * {{ 4 * items }}u) {
        let position = round + team.lane * {{ 4 * items }}u;
        {% for i in range(items) %}
        let loaded{{ i }} = load_quad(at.y, position + {{ 4 * i }}u, end);
        {% endfor %}
        {% for i in range(items) %}
        let quad{{ i }} = scan_quad(loaded{{ i }});
        {% endfor %}
        var before = carry;
        var total = carry;
        {% for i in range(items) %}
        total = combine(total, last_of(quad{{ i }}));
        {% endfor %}

        carry = total;
        if team.lanes > 1u {
            for (var distance = 1u; ; distance *= 2u) {
                side ^= {{ threads }}u;
                totals[side + thread] = total;
                workgroupBarrier();
                if distance == team.lanes {
                    break;
                }
                if team.lane >= distance {
                    total = combine(totals[side + thread - distance * team.gap], total);
                }
            }
            if team.lane == 0u {
                carry = totals[side + thread + (team.lanes - 1u) * team.gap];
            } else {
                before = totals[side + thread - team.gap];
                carry = IDENTITY;
            }
        }

        {% for i in range(items if stores else 0) %}
        store_quad(at.x, position + {{ 4 * i }}u, end, prepend(before, apply_exclusive(quad{{ i }})));
        before = combine(before, last_of(quad{{ i }}));
        {% endfor %}
    }

    {% if has_seeds %}
    if owns_seed && (params.flags & KEEPS_TOTAL) != 0u {
        seeds[seed] = carry;
    }
    {% endif %}
    {% if family == "snippets" %}
    finish();
    {% endif %}
{% endcall %}
