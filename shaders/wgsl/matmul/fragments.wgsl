{# The heart of a product of f16 on cooperative matrices, apart from where its inputs come from.
   A shader that uses it starts with `enable f16; enable wgpu_cooperative_matrix;`, and its entry
   point has the built-in `subgroup`. `cooperative::context` gives the variables.

   An input passes through workgroup memory, a panel of `size` rows by `depth` at a time. (For `b`,
   read columns for rows.) It moves in units of eight halves, which run along k if `is_along_k`, and
   otherwise across the rows. Each subgroup sums `each` rows of `a` by `each` columns of `b`, in
   fragments of `side` by `side`. #}

{# In units. It is odd, which spreads the lines of a fragment over the banks. #}
{% macro pitch(panel) %}{{ (depth if panel.is_along_k else panel.size) // 8 + 1 }}u{% endmacro %}

{# How many units lie between the start of a panel and the place `row`, `k`. #}
{% macro distance(panel, row, k) -%}
({{ row if panel.is_along_k else k }} * {{ pitch(panel) }} + {{ k if panel.is_along_k else row }} / 8u)
{%- endmacro %}

{% macro declare(a, b) %}
alias Fragment_{{ a.name }} = coop_mat{{ side }}x{{ side }}<f16, A>;
alias Fragment_{{ b.name }} = coop_mat{{ side }}x{{ side }}<f16, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

const DEPTH = {{ depth }}u;
const SIDE = {{ side }}u;
// The subgroups across a tile, and down it.
const BLOCKS = vec2u({{ b.size // b.each }}u, {{ a.size // a.each }}u);
const SUMS_PITCH = BLOCKS.x * SIDE / 4u + 1u;

// naga gives a fragment the type of what it is loaded from, so these cannot share their memory.
{% for panel in [a, b] %}
var<workgroup> {{ panel.name }}_panel: array<vec4h, 2u * {{ panel.size if panel.is_along_k else depth }}u * {{ pitch(panel) }}>;
{% endfor %}
var<workgroup> outgoing: array<vec4f, BLOCKS.y * SIDE * SUMS_PITCH>;

// The first `count` halves of a unit, and zeros after them.
fn first_halves(unit: vec4u, count: u32) -> vec4u {
    let places = vec4u(0u, 2u, 4u, 6u);
    return select(vec4u(), select(unit & vec4u(0xffffu), unit, places + 1u < vec4u(count)), places < vec4u(count));
}
{% endmacro %}

{# Calls its caller with the name of each of an invocation's units, and how many rows and steps of
   k it lies beyond the first. #}
{% macro each_unit(panel) %}
{% set lines = threads * 8 // (depth if panel.is_along_k else panel.size) %}
{% for line in range(0, panel.size if panel.is_along_k else depth, lines) %}
{{ caller(panel.name ~ loop.index0, (line if panel.is_along_k else 0) ~ "u", (0 if panel.is_along_k else line) ~ "u") }}
{%- endfor %}
{% endmacro %}

{# Declares for each unit `<unit>_row` and `<unit>_k`, the place of its first half in a panel, and
   `<unit>_staged`, the `vec4u` that the loader fills. #}
{% macro place(panel) %}
{% set name = panel.name %}
{% set per_line = (depth if panel.is_along_k else panel.size) // 8 %}
    let {{ name }}_line = thread / {{ per_line }}u % {{ panel.size if panel.is_along_k else depth }}u;
    let {{ name }}_{{ "k" if panel.is_along_k else "row" }} = thread % {{ per_line }}u * 8u;
    {% if panel.is_along_k and per_line == 4 %}
    // Eight neighbours write at a time, so they take rows that lie in different banks.
    let {{ name }}_row = ({{ name }}_line & ~7u) + {{ name }}_line % 2u * 4u + {{ name }}_line % 8u / 2u;
    {% else %}
    let {{ name }}_{{ "row" if panel.is_along_k else "k" }} = {{ name }}_line;
    {% endif %}
    let {{ name }}_slot = {{ distance(panel, name ~ "_row", name ~ "_k") }};
{% call(unit, rows, steps) each_unit(panel) %}
    let {{ unit }}_row = {{ name }}_row + {{ rows }};
    let {{ unit }}_k = {{ name }}_k + {{ steps }};
    var {{ unit }}_staged = vec4u();
{% endcall %}
{% endmacro %}

{% macro stash(a, b) %}
    {% for panel in [a, b] %}
    {% call(unit, rows, steps) each_unit(panel) %}
    {% for half in ["xy", "zw"] %}
    {{ panel.name }}_panel[2u * ({{ panel.name }}_slot + {{ distance(panel, rows, steps) }}) + {{ loop.index0 }}u] = bitcast<vec4h>({{ unit }}_staged.{{ half }});
    {% endfor %}
    {% endcall %}
    {% endfor %}
{% endmacro %}

{# Loads a subgroup's fragments at `k`, into variables whose names start with `target`. #}
{% macro load_fragments(a, b, target, k) %}
    {% for panel in [a, b] %}
    {% set load = "coopLoadT" if panel.is_along_k == loop.first else "coopLoad" %}
    {% for row in range(0, panel.each, side) %}
    {{ target }}{{ panel.name }}{{ loop.index0 }} = {{ load }}<Fragment_{{ panel.name }}>(
        &{{ panel.name }}_panel[2u * ({{ panel.name }}_corner + {{ distance(panel, row ~ "u", k ~ "u") }})], 2u * {{ pitch(panel) }});
    {% endfor %}
    {% endfor %}
{% endmacro %}

{% macro multiply(a, b) %}
    {% for i in range(a.each // side) %}
    {% for j in range(b.each // side) %}
    sum{{ i }}_{{ j }} = coopMultiplyAdd(now_{{ a.name }}{{ i }}, now_{{ b.name }}{{ j }}, sum{{ i }}_{{ j }});
    {% endfor %}
    {% endfor %}
{% endmacro %}

{# Sums over `len` steps of k. The caller stages the units of the panels that start at its first
   argument. If the second is given, that is their depth, and all beyond must be or stay zero. #}
{% macro accumulate(a, b) %}
    // Where subgroups are smaller than they may be, the surplus ones repeat the others' work.
    let block = vec2u(subgroup, subgroup / BLOCKS.x) % BLOCKS;
    let {{ a.name }}_corner = {{ distance(a, "block.y * " ~ a.each ~ "u", "0u") }};
    let {{ b.name }}_corner = {{ distance(b, "block.x * " ~ b.each ~ "u", "0u") }};

    // The last panel goes first, so that the loop has only whole ones.
    let whole = (len - 1u) / DEPTH * DEPTH;
{{ caller("whole", "(len - whole)") }}
{{ stash(a, b) }}
    if whole > 0u {
{{ caller("0u", none) }}
    }
    workgroupBarrier();

    {% for i in range(a.each // side) %}
    {% for j in range(b.each // side) %}
    var sum{{ i }}_{{ j }}: Sums;
    {% endfor %}
    {% endfor %}
{{ load_fragments(a, b, "var next_", 0) }}

    // Registers hold the next panel and the next fragments, while the present ones are multiplied.
    for (var done = 0u; done < whole; done += DEPTH) {
        {% for k in range(0, depth, side) %}
        {
            {% for panel in [a, b] %}
            {% for i in range(panel.each // side) %}
            let now_{{ panel.name }}{{ i }} = next_{{ panel.name }}{{ i }};
            {% endfor %}
            {% endfor %}
            {% if loop.last %}
            workgroupBarrier();
{{ stash(a, b) }}
{{ caller("min(done + DEPTH, whole - DEPTH)", none) }}
            workgroupBarrier();
            {% endif %}
{{ load_fragments(a, b, "next_", (k + side) % depth) }}
{{ multiply(a, b) }}
        }
        {% endfor %}
    }

    {% for k in range(0, depth, side) %}
    {
{{ load_fragments(a, b, "let now_", k) }}
{{ multiply(a, b) }}
    }
    {% endfor %}
{% endmacro %}

{# Calls its caller with a row and a column of the tile, and the `vec4f` of sums that starts there.
   Neighbouring invocations get neighbouring columns. #}
{% macro each_four(a, b) %}
    {% for i in range(a.each // side) %}
    {% for j in range(b.each // side) %}
    workgroupBarrier();
    coopStoreT(sum{{ i }}_{{ j }}, &outgoing[block.y * SIDE * SUMS_PITCH + block.x * SIDE / 4u], SUMS_PITCH);
    workgroupBarrier();
    for (var first = 0u; first < BLOCKS.x * BLOCKS.y * SIDE * SIDE / 4u; first += {{ threads }}u) {
        let line = (first + thread) / (SUMS_PITCH - 1u);
        let across = thread % (SUMS_PITCH - 1u) * 4u;
        if {{ "line < BLOCKS.y * SIDE" if lanes > side * side // 4 else "true" }} {
            let row = line / SIDE * {{ a.each }}u + {{ i * side }}u + line % SIDE;
            let column = across / SIDE * {{ b.each }}u + {{ j * side }}u + across % SIDE;
            let four = outgoing[line * SUMS_PITCH + across / 4u];
{{ caller("row", "column", "four") }}
        }
    }
    {% endfor %}
    {% endfor %}
{% endmacro %}
