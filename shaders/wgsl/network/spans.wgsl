{# One axis of pooling or resizing: which inputs make an output, and how much each counts. #}

struct Axis {
    inputs: u32,
    outputs: u32,
    {% if is_sliding %}
    start: i32,
    stride: u32,
    dilation: u32,
    taps: u32,
    {% elif not is_adaptive %}
    scale: Item,
    {% endif %}
}

// Indices at even distances. They wrap below zero, and those outside their axis are left out.
struct Span {
    first: u32,
    count: u32,
    step: u32,
}

{% if is_sliding %}
fn inputs_of(axis: Axis, output: u32) -> Span {
    return Span(u32(axis.start) + output * axis.stride, axis.taps, axis.dilation);
}

fn outputs_of(axis: Axis, input: u32) -> Span {
    let position = input - u32(axis.start);
    let reach = (axis.taps - 1u) * axis.dilation;
    let first = (position - min(position, reach) + axis.stride - 1u) / axis.stride;
    let end = min(position / axis.stride + 1u, axis.outputs);
    return Span(first, end - min(first, end), 1u);
}
{% elif is_adaptive %}
fn share_of(index: u32, parts: u32, whole: u32) -> Span {
    let first = index * whole / parts;
    return Span(first, ((index + 1u) * whole + parts - 1u) / parts - first, 1u);
}

fn inputs_of(axis: Axis, output: u32) -> Span {
    return share_of(output, axis.outputs, axis.inputs);
}

fn outputs_of(axis: Axis, input: u32) -> Span {
    return share_of(input, axis.inputs, axis.outputs);
}
{% else %}
{% if is_smooth %}
fn centre_of(axis: Axis, output: u32) -> Item {
    return pin_{{ item }}(axis.scale * (Item(output) + 0.5));
}

fn inputs_of(axis: Axis, output: u32) -> Span {
    let radius = max(axis.scale, Item(1)) * {{ 2 if blend == "SmoothCubic" else 1 }};
    let ends = centre_of(axis, output) + vec2(-radius, radius) + 0.5;
    let inside = vec2u(clamp(ends, vec2<Item>(), vec2(Item(axis.inputs))));
    return Span(inside.x, inside.y - inside.x, 1u);
}
{% else %}
// The input at or before an output, and how far beyond it the output lies.
struct Position {
    index: i32,
    fraction: Item,
}

fn position_of(axis: Axis, output: u32) -> Position {
    let half = select(Item(), Item(0.5), params.is_centred != 0u);
    {% if blend == "Nearest" %}
    // In `f32` for every type, so that all pick the same input.
    let exact = Item(pin_f32(f32(axis.scale) * (f32(output) + f32(half))));
    {% elif blend == "Linear" %}
    let exact = max(axis.scale * (Item(output) + half) - half, Item());
    {% else %}
    let exact = axis.scale * (Item(output) + half) - half;
    {% endif %}
    let whole = min(floor(exact), Item(axis.inputs - 1u));
    return Position(min(i32(whole), i32(axis.inputs) - 1), min(exact - whole, Item(1)));
}

fn clamped(axis: Axis, index: i32) -> u32 {
    return u32(clamp(index, 0, i32(axis.inputs) - 1));
}

fn inputs_of(axis: Axis, output: u32) -> Span {
    let index = position_of(axis, output).index;
    let first = clamped(axis, index - {{ 1 if blend == "Cubic" else 0 }});
    let last = clamped(axis, index + {{ {"Nearest": 0, "Linear": 1, "Cubic": 2}[blend] }});
    return Span(first, last + 1u - first, 1u);
}
{% endif %}

// The first output whose span starts, or else ends, beyond `input`. Searching agrees with the
// forward pass whatever its rounding.
fn first_beyond(axis: Axis, input: u32, by_end: bool) -> u32 {
    var low = 0u;
    var high = axis.outputs;
    while low < high {
        let middle = (low + high) / 2u;
        let span = inputs_of(axis, middle);
        if span.first + select(0u, span.count, by_end) > input {
            high = middle;
        } else {
            low = middle + 1u;
        }
    }
    return low;
}

fn outputs_of(axis: Axis, input: u32) -> Span {
    let first = first_beyond(axis, input, true);
    return Span(first, first_beyond(axis, input, false) - first, 1u);
}
{% endif %}

{% if blend in ["Linear", "Cubic"] or is_smooth %}
// The weight of an input at a distance.
fn response(distance: Item) -> Item {
    {% if blend in ["Linear", "SmoothLinear"] %}
    return max(1.0 - distance, Item());
    {% else %}
    let a = Item({{ -0.5 if is_smooth else -0.75 }});
    let near = ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0;
    let far = a * (((distance - 5.0) * distance + 8.0) * distance - 4.0);
    return select(select(Item(), far, distance < 2.0), near, distance <= 1.0);
    {% endif %}
}

{% endif %}
fn weight_of(axis: Axis, output: u32, input: u32) -> Item {
    {% if is_smooth %}
    return response(abs(Item(input) + 0.5 - centre_of(axis, output)) / max(axis.scale, Item(1)));
    {% elif blend in ["Linear", "Cubic"] %}
    let position = position_of(axis, output);
    var weight = Item();
    {% for tap in ([0, 1] if blend == "Linear" else [-1, 0, 1, 2]) %}
    if clamped(axis, position.index + ({{ tap }})) == input {
        weight += response(abs(position.fraction - Item({{ tap }})));
    }
    {% endfor %}
    return weight;
    {% else %}
    return Item(1);
    {% endif %}
}
{% if divides %}

// This axis's factor of what an output is divided by.
fn divisor_of(axis: Axis, output: u32) -> Item {
    let span = inputs_of(axis, output);
    {% if is_smooth %}
    var sum = Item();
    for (var i = 0u; i < span.count; i++) {
        sum += weight_of(axis, output, span.first + i);
    }
    return select(sum, Item(1), sum == 0.0);
    {% elif is_sliding %}
    let margin = select(0, -axis.start, params.counts_padding != 0u);
    return Item(min(i32(span.first + span.count), i32(axis.inputs) + margin) - max(i32(span.first), -margin));
    {% else %}
    return Item(span.count);
    {% endif %}
}
{% endif %}
