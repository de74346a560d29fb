{# What the kernels of a convolution share. The axes of `x`, `y` and `w` from the fourth on are those
   of space, and `w` is dense along k. #}

{% macro tap_fields() %}
    // The pixels of the whole batch.
    columns: u32,
    k: u32,
    // Each chunk of k gives a batch of its own in `y`, one after the other.
    chunk_len: u32,
    has_bias: u32,
    {% for axis in range(3, rank) %}
    start{{ axis }}: u32,
    stride{{ axis }}: u32,
    dilation{{ axis }}: u32,
    {% endfor %}
    // The tap by which an invocation moves along k.
    {% for axis in range(2, rank) %}
    leap{{ axis }}: u32,
    {% endfor %}
{% endmacro %}

{% macro tap_functions() %}
// A place along k: the indices of an input channel and of a tap.
struct Tap {
    {% for axis in range(2, rank) %}
    i{{ axis }}: u32,
    {% endfor %}
}

fn tap_of(k: u32) -> Tap {
    var tap: Tap;
    var rest = k;
    {% for axis in range(3, rank) | reverse %}
    tap.i{{ axis }} = rest % params.w_len{{ axis }};
    rest /= params.w_len{{ axis }};
    {% endfor %}
    tap.i2 = rest;
    return tap;
}

// Adds with carries, which is far cheaper than dividing again.
fn advance(tap: Tap, step: Tap) -> Tap {
    var sum: Tap;
    var carry = false;
    {% for axis in range(3, rank) | reverse %}
    sum.i{{ axis }} = tap.i{{ axis }} + step.i{{ axis }} + u32(carry);
    carry = sum.i{{ axis }} >= params.w_len{{ axis }};
    sum.i{{ axis }} -= select(0u, params.w_len{{ axis }}, carry);
    {% endfor %}
    sum.i2 = tap.i2 + step.i2 + u32(carry);
    return sum;
}

fn leap(tap: Tap) -> Tap {
    return advance(tap, Tap({% for axis in range(2, rank) %}params.leap{{ axis }}, {% endfor %}));
}

// How far a tap is from the first in `x`.
fn distance_of(tap: Tap) -> u32 {
    return tap.i2 * params.x_step2
        {% for axis in range(3, rank) %}
        + tap.i{{ axis }} * (params.dilation{{ axis }} * params.x_step{{ axis }})
        {% endfor %};
}

// Where the first tap of a pixel is: its position in `x`, and its indices, which wrap below zero.
struct Corner {
    at: u32,
    {% for axis in range(3, rank) %}
    i{{ axis }}: u32,
    {% endfor %}
}

fn corner_of(i0: u32, i1: u32, {% for axis in range(3, rank) %}i{{ axis }}: u32, {% endfor %}) -> Corner {
    var corner: Corner;
    {% for axis in range(3, rank) %}
    corner.i{{ axis }} = params.start{{ axis }} + i{{ axis }} * params.stride{{ axis }};
    {% endfor %}
    corner.at = x_at(i0, i1, 0u, {% for axis in range(3, rank) %}corner.i{{ axis }}, {% endfor %});
    return corner;
}

fn is_inside(corner: Corner, tap: Tap) -> bool {
    return true
        {% for axis in range(3, rank) %}
        & (corner.i{{ axis }} + tap.i{{ axis }} * params.dilation{{ axis }} < params.x_len{{ axis }})
        {% endfor %};
}

fn bias_of(group: u32, row: u32) -> Item {
    if params.has_bias != 0u {
        return read_bias(bias_at(group, row));
    }
    return Item();
}
{% endmacro %}

{# Declares where the workgroup's tile lies: its `top` row, its `left` pixel, its group `i1`, and its
   `chunk` of k, which starts at `begin` and has `len` terms, `terms` to each step. #}
{% macro tile_of_group(a, b, terms=1) %}
    // Tiles that share pixels run together.
    let tiles = (vec2u(params.y_len2, params.columns) - 1u) / vec2u({{ a.size }}u, {{ b.size }}u) + 1u;
    let matrix = group / (tiles.x * tiles.y);
    let within = group - matrix * tiles.x * tiles.y;
    let top = within % tiles.x * {{ a.size }}u;
    let left = within / tiles.x * {{ b.size }}u;
    let chunk = matrix / params.y_len1;
    let i1 = matrix - chunk * params.y_len1;
    let begin = chunk * params.chunk_len;
    let len = {{ terms }}u * min(params.chunk_len, params.k - begin);
{% endmacro %}
