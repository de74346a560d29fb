{# As `scan/quad.wgsl`, with a user's snippets for input and output. There is one line.
   With `of_totals`, the items are instead those of the chunks, in `seeds`. #}
{% from "snippets/visit.wgsl" import visit %}
{% from "snippets/words.wgsl" import to_item, to_value %}

// It keeps its inputs, and they are combined with what comes before them only for the output.
struct Quad {
    before: Item,
    {% for i in range(4) %}
    input{{ i }}: Item,
    {% endfor %}
}

struct Scanned {
    quad: Quad,
    total: Item,
}

const SEEDED = 2u;
const KEEPS_TOTAL = 4u;

fn evaluate(index: u32, end: u32) -> Item {
    {% if of_totals or has_loops %}
    // What lies past the end could keep a loop from ending.
    if index >= end {
        return IDENTITY;
    }
    {% endif %}
    {% if of_totals %}
    return seeds[index];
    {% else %}
    let value = wycl_input(index);
    let item = {{ to_item(members, "value", "u32(wycl_starts(index, value))" if is_segmented else "") }};
    return Item({% for i in range(words) %}select(IDENTITY.word{{ i }}, item.word{{ i }}, index < end), {% endfor %});
    {% endif %}
}

fn load_quad(line: u32, position: u32, end: u32) -> Quad {
    {% call(lane) visit([] if of_totals else arrays, 4, false) %}
    let input{{ lane }} = evaluate(position + {{ lane }}u, end);
    {% endcall %}
    return Quad(IDENTITY, input0, input1, input2, input3);
}

{# Declares `through0` for all before the quad, up to `through4` for all up to its end. #}
{% macro prefixes(count) %}
    let through0 = quad.before;
    {% for lane in range(count) %}
    let through{{ lane + 1 }} = combine(through{{ lane }}, quad.input{{ lane }});
    {% endfor %}
{% endmacro %}

{% macro outputs(count) %}
{{ prefixes(count) }}
    let last = {{ "seeds[params.chunks]" if uses_last_item else "IDENTITY" }};
    let last_item = {{ to_value(members, "last") }};
    is_in_output = true;
    {% call(lane) visit(arrays, 4, true) %}
    {% if lane < count %}
    {{ "if position + " ~ lane ~ "u < end " if count < 4 }}{
        {% if is_segmented %}
        let previous = choose(through{{ lane }}, IDENTITY, quad.input{{ lane }}.word{{ words - 1 }} != 0u);
        {% else %}
        let previous = through{{ lane }};
        {% endif %}
        wycl_output(position + {{ lane }}u, {{ to_value(members, "through" ~ (lane + 1)) }}, {{ to_value(members, "previous") }}, last_item);
    }
    {% endif %}
    {% endcall %}
    is_in_output = false;
{% endmacro %}

{% if of_totals %}
fn store_quad(line: u32, position: u32, end: u32, quad: Quad) {
{{ prefixes(4) }}
    {% for lane in range(4) %}
    if position + {{ lane }}u < end {
        seeds[position + {{ lane }}u] = through{{ lane }};
    }
    {% endfor %}
    // The inputs past the end are neutral.
    if position < end && position + 4u >= end {
        {{ "wycl_finish(" ~ to_value(members, "through4") ~ ")" if is_reduction else "seeds[end] = through4" }};
    }
}
{% elif stores %}
// The quad that the end cuts short waits for `finish`, so that its tests are compiled only once.
var<private> tail: Quad;
var<private> has_tail: bool;

fn store_quad(line: u32, position: u32, end: u32, quad: Quad) {
    if position + 3u < end {
{{ outputs(4) }}
    } else if position < end {
        tail = quad;
        has_tail = true;
    }
}
{% endif %}

fn finish() {
    {% if stores and not of_totals %}
    if !has_tail {
        return;
    }
    let end = params.count;
    let position = end & ~3u;
    let quad = tail;
{{ outputs(3) }}
    {% endif %}
}

fn scan_quad(quad: Quad) -> Scanned {
    return Scanned(quad, combine(combine(combine(quad.input0, quad.input1), quad.input2), quad.input3));
}

fn last_of(scanned: Scanned) -> Item {
    return scanned.total;
}

// The output gets both the exclusive scan and the inclusive one.
fn apply_exclusive(scanned: Scanned) -> Quad {
    return scanned.quad;
}

fn prepend(before: Item, quad: Quad) -> Quad {
    return Quad(combine(before, quad.before), quad.input0, quad.input1, quad.input2, quad.input3);
}
