{# A scan's input and output, four consecutive items at a time: `load_quad` and `store_quad`.
   Both take the line's origin, a position in it that is a multiple of four, and the line's end. #}
{% from "common/storage.wgsl" import input, output %}
{% set source = "dst" if in_place else "src" %}
{% set per_vector = 16 // width %}
{% set per_load = per_vector if loads_vectors else 1 %}
{% set vector = "vec2<f64>" if item == "f64" else "vec4u" %}
{% set load_type = vector if loads_vectors else "Bits" %}
{% set parts = ["xy", "zw"] if item == "vec2u" else ["x", "y", "z", "w"] %}
{% include "scan/element.wgsl" %}

alias Quad = array<Item, 4>;

const EXCLUSIVE = 1u;
// Each line starts from its entry in `seeds`.
const SEEDED = 2u;
// Each line leaves its total in `seeds`.
const KEEPS_TOTAL = 4u;

{% if stores %}
{{ output(width, vector if stores_vectors else "Bits") }}
{% endif %}
{% if not in_place %}
{{ input("src", 1 if stores else 0, width, load_type) }}
{% endif %}

fn load_quad(line: u32, position: u32, end: u32) -> Quad {
    {% for i in range(0, 4, per_load) %}
    {% set index = "position + " ~ i ~ "u" %}
    {% if in_place %}
    var loaded{{ i }}: {{ load_type }};
    if {{ index }} < end {
        loaded{{ i }} = load_dst((line + ({{ index }}) * params.src_step) / {{ per_load }}u);
    }
    {% else %}
    // Redirected rather than guarded, so that all the loads are in flight together.
    let index{{ i }} = select(0u, {{ index }}, {{ index }} < end);
    let loaded{{ i }} = load_src((line + index{{ i }}{{ " * params.src_step" if not loads_vectors }}) / {{ per_load }}u);
    {% endif %}
    {% endfor %}
    return Quad(
        {% for i in range(4) %}
        select(IDENTITY, decode(loaded{{ i - i % per_load }}{{ "." ~ parts[i % per_load] if loads_vectors }}), position + {{ i }}u < end),
        {% endfor %}
    );
}

{% if stores %}
fn store_quad(line: u32, position: u32, end: u32, quad: Quad) {
    let at = line + position{{ " * params.dst_step" if not stores_vectors }};
    {% for i in range(4) %}
    let bits{{ i }} = encode(quad[{{ i }}]);
    {% endfor %}
    {% if stores_vectors %}
    if position + 3u < end {
        {% if width == 8 %}
        dst[at / 2u] = {{ vector }}(bits0, bits1);
        dst[at / 2u + 1u] = {{ vector }}(bits2, bits3);
        {% else %}
        store_dst(at / 4u, vec4u(bits0, bits1, bits2, bits3));
        {% endif %}
        return;
    }
    {% elif width < 4 %}
    if position + 3u < end && params.dst_step == 1u && at % {{ 4 // width }}u == 0u {
        {% if width == 1 %}
        atomicStore(&dst[at / 4u], bits0 | (bits1 << 8u) | (bits2 << 16u) | (bits3 << 24u));
        {% else %}
        atomicStore(&dst[at / 2u], bits0 | (bits1 << 16u));
        atomicStore(&dst[at / 2u + 1u], bits2 | (bits3 << 16u));
        {% endif %}
        return;
    }
    {% endif %}
    {% for i in range(3 if stores_vectors else 4) %}
    if position + {{ i }}u < end {
        {% if not stores_vectors %}
        store_dst(at + {{ i }}u * params.dst_step, bits{{ i }});
        {% elif width == 4 %}
        store_dst_word(at + {{ i }}u, bits{{ i }});
        {% elif item == "vec2u" %}
        dst[at / 2u + {{ i // 2 }}u].{{ parts[i % 2][0] }} = bits{{ i }}.x;
        dst[at / 2u + {{ i // 2 }}u].{{ parts[i % 2][1] }} = bits{{ i }}.y;
        {% else %}
        dst[at / {{ per_vector }}u + {{ i // per_vector }}u].{{ parts[i % per_vector] }} = bits{{ i }};
        {% endif %}
    }
    {% endfor %}
}
{% endif %}

// The inclusive scan of a quad.
fn scan_quad(quad: Quad) -> Quad {
    let second = combine(quad[0], quad[1]);
    let third = combine(second, quad[2]);
    return Quad(quad[0], second, third, combine(third, quad[3]));
}

fn last_of(quad: Quad) -> Item {
    return quad[3];
}

// An inclusive scan, made exclusive if that is asked for.
fn apply_exclusive(quad: Quad) -> Quad {
    let is_exclusive = (params.flags & EXCLUSIVE) != 0u;
    return Quad(
        select(quad[0], IDENTITY, is_exclusive),
        {% for i in range(1, 4) %}
        select(quad[{{ i }}], quad[{{ i - 1 }}], is_exclusive),
        {% endfor %}
    );
}

fn prepend(before: Item, quad: Quad) -> Quad {
    return Quad({% for i in range(4) %}combine(before, quad[{{ i }}]), {% endfor %});
}
