// Scans long lines in one pass. Each workgroup scans a tile, publishes its total, and looks back
// over the tiles before it. If one of those stays silent it reduces that tile itself, so it never
// depends on the progress of another workgroup.
{# `family` is the folder with the operator and the quads: `scan`, or `snippets` for a user's. #}
{% from "common/launch.wgsl" import parameters, entry_point %}
{% set status_binding = 2 if family == "scan" else 0 %}

{% call parameters(rank) %}
    dst_origin: u32,
    src_origin: u32,
    seed_origin: u32,
    dst_step: u32,
    src_step: u32,
    len: u32,
    tiles_per_line: u32,
    flags: u32,
    // Tiles at multiples of this publish nothing, unless it is zero.
    withhold: u32,
{% if family == "snippets" %}
{% include "snippets/params.wgsl" %}
{% endif %}
{% endcall %}

{% include family ~ "/operator.wgsl" %}
{% include family ~ "/quad.wgsl" %}
{% include "scan/status.wgsl" %}

{% if has_seeds %}
@group(0) @binding(3) var<storage, read_write> seeds: array<Item>;
{% endif %}

const THREADS = {{ threads }}u;
const TILE = {{ threads * items * 4 }}u;
const MAX_POLLS = {{ max_polls }}u;

var<workgroup> ticket: u32;
// Of each subgroup: first its total, then all that comes before it in the tile.
var<workgroup> partials: array<Item, {{ threads // min_lanes }}>;
var<workgroup> before_tile: Item;

// An invocation's place in its subgroup.
struct Lane {
    index: u32,
    count: u32,
}

{% macro each_word(shuffle, operand) -%}
{% if family == "scan" %}{{ shuffle }}(item, {{ operand }})
{%- else %}Item({% for i in range(words) %}{{ shuffle }}(item.word{{ i }}, {{ operand }}), {% endfor %})
{%- endif %}
{%- endmacro %}

fn from_earlier_lane(lane: Lane, item: Item, distance: u32) -> Item {
    return choose(IDENTITY, {{ each_word("subgroupShuffleUp", "distance") }}, lane.index >= distance);
}

fn from_last_lane(lane: Lane, item: Item) -> Item {
    return {{ each_word("subgroupShuffle", "lane.count - 1u") }};
}

fn scan_lanes(lane: Lane, item: Item) -> Item {
    var total = item;
    {% for distance in [1, 2, 4, 8, 16, 32, 64] if distance < max_lanes %}
    if lane.count > {{ distance }}u {
        total = combine(from_earlier_lane(lane, total, {{ distance }}u), total);
    }
    {% endfor %}
    return total;
}

fn reduce_lanes(lane: Lane, item: Item) -> Item {
    return from_last_lane(lane, scan_lanes(lane, item));
}

fn reduce_tile(lane: Lane, line: u32, tile: u32) -> Item {
    var total = IDENTITY;
    for (var i = lane.index * 4u; i < TILE; i += lane.count * 4u) {
        let quad = scan_quad(load_quad(line, tile * TILE + i, params.len));
        total = combine(total, reduce_lanes(lane, last_of(quad)));
    }
    return total;
}

// All that comes before `tile` in its line. Each lane inspects a slot, the last lane the nearest.
fn look_back(lane: Lane, line: u32, seed_slot: u32, tile: u32) -> Item {
    var before = IDENTITY;
    var tiles_left = tile;
    var polls = 0u;
    loop {
        let status = inspect(seed_slot + tiles_left - min(lane.count - 1u - lane.index, tiles_left));
        // The nearest slot that holds more than a total, or less.
        let stop = subgroupMax(select(((lane.index + 1u) << 2u) | status.state, 0u, status.state == TOTAL));
        let is_found = (stop & 3u) == PREFIX;
        let is_blocked = stop != 0u && !is_found;
        if is_blocked && polls < MAX_POLLS {
            polls++;
            continue;
        }
        let first_lane = (stop >> 2u) - u32(is_found);
        before = combine(reduce_lanes(lane, choose(IDENTITY, status.item, lane.index >= first_lane)), before);
        if is_found {
            break;
        }
        tiles_left -= lane.count - first_lane;
        if is_blocked {
            tiles_left--;
            before = combine(reduce_tile(lane, line, tiles_left), before);
            polls = 0u;
        }
    }
    return before;
}

// Turns the totals of the subgroups into what comes before each, and returns the tile's total.
fn scan_partials(lane: Lane) -> Item {
    let subgroups = THREADS / lane.count;
    var total = IDENTITY;
    for (var first = 0u; first < subgroups; first += lane.count) {
        let i = first + lane.index;
        var partial = IDENTITY;
        if i < subgroups {
            partial = partials[i];
        }
        let through = scan_lanes(lane, partial);
        let before = combine(total, from_earlier_lane(lane, through, 1u));
        if i < subgroups {
            partials[i] = before;
        }
        total = combine(total, from_last_lane(lane, through));
    }
    return total;
}

{% call entry_point(threads, {"subgroup": "subgroup_id", "subgroups": "num_subgroups", "lane_index": "subgroup_invocation_id"}) %}
    {% if family == "snippets" %}
    prepare();
    {% endif %}
    let lane = Lane(lane_index, {{ min_lanes ~ "u" if min_lanes == max_lanes else "THREADS / subgroups" }});
    {% if takes_tickets %}
    // Tiles go out in the order in which workgroups start, so those looked back at have started.
    if thread == 0u {
        ticket = take_ticket();
    }
    let index = workgroupUniformLoad(&ticket);
    {% else %}
    let index = group;
    {% endif %}
    let line = index / params.tiles_per_line;
    let tile = index - line * params.tiles_per_line;
    let at = vec3u(params.dst_origin, params.src_origin, params.seed_origin) + offsets(line);

    // Each subgroup keeps a contiguous run of the tile in registers.
    let step = lane.count * 4u;
    let position = tile * TILE + subgroup * step * {{ items }}u + lane.index * 4u;
    {% for i in range(items) %}
    let loaded{{ i }} = load_quad(at.y, position + {{ i }}u * step, params.len);
    {% endfor %}
    var run_total = IDENTITY;
    {% for i in range(items) %}
    let own{{ i }} = scan_quad(loaded{{ i }});
    let through{{ i }} = scan_lanes(lane, last_of(own{{ i }}));
    let quad{{ i }} = prepend(combine(run_total, from_earlier_lane(lane, through{{ i }}, 1u)), apply_exclusive(own{{ i }}));
    run_total = combine(run_total, from_last_lane(lane, through{{ i }}));
    {% endfor %}
    if lane.index == 0u {
        partials[subgroup] = run_total;
    }
    workgroupBarrier();

    if subgroup == 0u {
        let total = scan_partials(lane);
        let seed_slot = 1u + line * (params.tiles_per_line + 1u);
        let publishes = lane.index == 0u && (params.withhold == 0u || tile % params.withhold != 0u);
        if publishes {
            publish(seed_slot + 1u + tile, TOTAL, total);
        }
        let before = look_back(lane, at.y, seed_slot, tile);
        if publishes {
            publish(seed_slot + 1u + tile, PREFIX, combine(before, total));
        }
        if lane.index == 0u {
            before_tile = before;
            {% if has_seeds %}
            if tile + 1u == params.tiles_per_line {
                seeds[at.z] = combine(before, total);
            }
            {% endif %}
        }
    }
    workgroupBarrier();

    let before = combine(before_tile, partials[subgroup]);
    {% for i in range(items) %}
    store_quad(at.x, position + {{ i }}u * step, params.len, prepend(before, quad{{ i }}));
    {% endfor %}
    {% if family == "snippets" %}
    finish();
    {% endif %}
{% endcall %}
