// Fills or copies a run of bytes. Each vector of `dst` has one writer, so the ends need no atomics.
{% from "common/launch.wgsl" import parameters, entry_point %}

{% call parameters() %}
    // The run, in bytes of `dst`.
    begin: u32,
    end: u32,
    {% if is_fill %}
    pattern: vec4u,
    {% else %}
    // How much further on each byte is in `src`.
    shift_vectors: u32,
    shift_bytes: u32,
    // The vectors of `src` that hold the run.
    src_first: u32,
    src_last: u32,
    {% endif %}
{% endcall %}

const THREADS = {{ threads }}u;
const SPAN = {{ threads * items }}u;

@group(0) @binding(0) var<storage, read_write> dst: array<vec4u>;
{% if not is_fill %}
@group(0) @binding(1) var<storage> src: array<vec4u>;
{% endif %}

// The bytes that belong in `dst[at]`.
fn fetch(at: u32) -> vec4u {
    {% if is_fill %}
    return params.pattern;
    {% elif is_shifted %}
    // Clamping changes only bytes outside the run.
    let index = i32(at + params.shift_vectors);
    var low = src[max(index, i32(params.src_first))];
    var high = src[min(index + 1, i32(params.src_last))];
    if (params.shift_bytes & 8u) != 0u {
        low = vec4u(low.zw, high.xy);
        high = high.zwzw;
    }
    if (params.shift_bytes & 4u) != 0u {
        low = vec4u(low.yzw, high.x);
        high = high.yzww;
    }
    let bits = vec4u(params.shift_bytes % 4u * 8u);
    // In two steps, because a shift by 32 is a shift by 0.
    return (low >> bits) | ((vec4u(low.yzw, high.x) << vec4u(1u)) << (31u - bits));
    {% else %}
    return src[at + params.shift_vectors];
    {% endif %}
}

// A mask of the bytes of `dst[at]` that lie before the byte `limit`.
fn bytes_before(at: u32, limit: u32) -> vec4u {
    let starts = at * 16u + vec4u(0u, 4u, 8u, 12u);
    let half_bits = min(max(vec4u(limit), starts) - starts, vec4u(4u)) * 4u;
    return ~((vec4u(0xffffffffu) << half_bits) << half_bits);
}

fn write_near_end(at: u32) {
    let mask = bytes_before(at, params.end) & ~bytes_before(at, params.begin);
    if all(mask == vec4u(0xffffffffu)) {
        dst[at] = fetch(at);
    } else if any(mask != vec4u()) {
        dst[at] = (dst[at] & ~mask) | (fetch(at) & mask);
    }
}

{% call entry_point(threads) %}
    let first = group * SPAN + thread;
    if group * SPAN * 16u >= params.begin && (group + 1u) * SPAN * 16u <= params.end {
        {% for i in range(items) %}
        let value{{ i }} = fetch(first + {{ i }}u * THREADS);
        {% endfor %}
        {% for i in range(items) %}
        dst[first + {{ i }}u * THREADS] = value{{ i }};
        {% endfor %}
    } else {
        for (var i = 0u; i < SPAN; i += THREADS) {
            write_near_end(first + i);
        }
    }
{% endcall %}
