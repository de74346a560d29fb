{# What the sorting kernels share: their parameters, and the order of elements. #}
{% from "common/launch.wgsl" import parameters %}
{% from "common/storage.wgsl" import bits %}

{% call parameters() %}
    // Where the rows start in each binding.
    dst_origin: u32,
    src_origin: u32,
    dst_indices_origin: u32,
    src_indices_origin: u32,
    counts_origin: u32,
    rows: u32,
    len: u32,
    tiles: u32,
    shift: u32,
    // All ones for a descending sort.
    flip: u32,
    // Whether the source has indices, or else each element is still at its own.
    reads_indices: u32,
{% endcall %}

alias Bits = {{ bits(size) }};
const SIGN = {{ 2 ** (8 * [size, 4] | min - 1) }}u;

// A low and a high word that order as the elements do. NaN is last, and both zeros are equal.
fn key(bits: Bits) -> vec2u {
    let value = {{ "bits" if size == 8 else "vec2u(0u, bits)" }};
    {% if is_float %}
    let magnitude = (value.y & ~SIGN) | u32(value.x != 0u);
    let signed = select(value | vec2u(0u, SIGN), ~value, value.y >= SIGN && magnitude != 0u);
    let ordered = select(signed, vec2u(~0u), magnitude > {{ "0x7ff00000u" if size == 8 else "0x7f800000u" }});
    {% else %}
    let ordered = value{{ " ^ vec2u(0u, SIGN)" if is_signed }};
    {% endif %}
    return (ordered ^ vec2u(params.flip)) & vec2u({{ "~0u" if size == 8 else "0u" }}, SIGN | (SIGN - 1u));
}

fn digit(bits: Bits) -> u32 {
    {% if size == 8 %}
    return (select(key(bits).x, key(bits).y, params.shift >= 32u) >> (params.shift % 32u)) & 255u;
    {% else %}
    return (key(bits).y >> params.shift) & 255u;
    {% endif %}
}
