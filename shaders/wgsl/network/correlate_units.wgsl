// Packs an input of a convolution for cooperative matrices: a unit of `dst` holds eight neighbouring
// channels of `src`, and zeros past the last. The channels are the third axis.
{% from "common/launch.wgsl" import entry_point %}
{% from "network/operands.wgsl" import declare, indices, unravel %}

{% call declare(raw={"dst": 16}) %}
    units: u32,
{% endcall %}

{% call entry_point(threads) %}
    let unit = group * {{ threads }}u + thread;
    if unit >= params.units {
        return;
    }
{{ unravel("dst", range(rank), "unit") }}
    let first = src_at(i0, i1, 8u * i2, {{ indices(range(3, rank)) }});
    {% for i in range(8) %}
    var half{{ i }} = 0u;
    if 8u * i2 + {{ i }}u < params.src_len2 {
        half{{ i }} = load_src(first + {{ i }}u * params.src_step2);
    }
    {% endfor %}
    store_dst(params.dst_origin + unit, vec4u(half0, half2, half4, half6) | (vec4u(half1, half3, half5, half7) << vec4u(16u)));
{% endcall %}
