{# The heart of a tiled product. Each invocation sums a block of the tile in registers, as the
   vectors `sum<row>_<j>`. The inputs pass through two pairs of panels: one is multiplied while the
   next is loaded. #}
{% import "matmul/panel.wgsl" as panel %}

{% macro multiply(a, b) %}
        {% for row in range(a.each) %}
        {% for j in range(b.each // 4) %}
        sum{{ row }}_{{ j }} += {{ a.name }}{{ row // 4 }}[{{ row % 4 }}] * {{ b.name }}{{ j }};
        {% endfor %}
        {% endfor %}
{% endmacro %}

{# Sums over `len` steps of k. The caller stages the units of the panels that start at its first
   argument, as far as its second within them, if that is given. With `is_early` it does so as soon
   as their registers are free, and for the last panel twice. #}
{% macro accumulate(a, b, is_early=false) %}
{% set strip = [b.size // b.each, 8] | min %}
    // Neighbouring invocations form narrow strips, so that a subgroup reads few distinct vectors.
    let {{ a.name }}_lane = thread / {{ strip }}u % {{ a.size // a.each }}u;
    let {{ b.name }}_lane = thread / {{ strip * a.size // a.each }}u * {{ strip }}u + thread % {{ strip }}u;

    // The first panel takes the odd part of k, padded with zeros, so that the others need no checks.
    let head = (len - 1u) % DEPTH + 1u;
{{ caller("0u", "head") }}
    {% for input in [a, b] %}
{{ panel.stash(input, "0u") }}
    {% endfor %}
    {% if is_early %}
    if head < len {
{{ caller("head", none) }}
    }
    {% endif %}
    workgroupBarrier();

    {% for row in range(a.each) %}
    {% for j in range(b.each // 4) %}
    var sum{{ row }}_{{ j }} = Four();
    {% endfor %}
    {% endfor %}
    {% for input in [a, b] %}
    {% for i in range(input.each // 4) %}
    var next_{{ input.name }}{{ i }} = {{ panel.fragment(input, "0u", 0, i) }};
    {% endfor %}
    {% endfor %}

    var side = 0u;
    for (var done = head; done < len; done += DEPTH) {
        // A branch around the loads would let compilers move the arithmetic that hides them.
        {% if not is_early %}
{{ caller("done", none) }}
        {% endif %}
        {% for k in range(depth) %}
        {
            {% for input in [a, b] %}
            {% for i in range(input.each // 4) %}
            let {{ input.name }}{{ i }} = next_{{ input.name }}{{ i }};
            {% endfor %}
            {% endfor %}
            {% if loop.last %}
            // Swapping panels one step early hides the wait for the first fragments of the next.
            side ^= 1u;
            {% for input in [a, b] %}
{{ panel.stash(input, "side") }}
            {% endfor %}
            {% if is_early %}
{{ caller("min(done + DEPTH, len - DEPTH)", none) }}
            {% endif %}
            workgroupBarrier();
            {% endif %}
            {% for input in [a, b] %}
            {% for i in range(input.each // 4) %}
            next_{{ input.name }}{{ i }} = {{ panel.fragment(input, "side", (k + 1) % depth, i) }};
            {% endfor %}
            {% endfor %}
{{ multiply(a, b) }}
        }
        {% endfor %}
    }

    for (var k = 0u; k < DEPTH; k++) {
        {% for input in [a, b] %}
        {% for i in range(input.each // 4) %}
        let {{ input.name }}{{ i }} = {{ panel.fragment(input, "side", "k", i) }};
        {% endfor %}
        {% endfor %}
{{ multiply(a, b) }}
    }
{% endmacro %}
