// Gathers from a table or scatters to it, at offsets that the device holds. A negative one is skipped.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "common/storage.wgsl" import input, output %}
{% from "common/walk.wgsl" import walk_fields, walk %}

{% call parameters() %}
    slots: u32,
    table_end: u32,
{{ walk_fields("locate", rank, 3) }}
{% endcall %}

{{ walk("locate", rank, 3) }}
{{ output(width) }}
{{ input("src", 1, width) }}
{{ input("distances", 2, 4) }}

{% call entry_point(threads) %}
    let slot = group * {{ threads }}u + thread;
    if slot >= params.slots {
        return;
    }
    let at = locate(slot);
    let distance = load_distances(at.in2);
    let entry = at.in1 + distance;
    if i32(distance) < 0 || entry >= params.table_end {
        return;
    }
    {% if not scatters %}
    store_dst(at.in0, load_src(entry));
    {% elif width >= 4 %}
    store_dst(entry, load_src(at.in0));
    {% else %}
    // One exchange, so that two writers of one element cannot mix their bits.
    let shift = entry % {{ 4 // width }}u * {{ 8 * width }}u;
    let value = load_src(at.in0) << shift;
    loop {
        let old = atomicLoad(&dst[entry / {{ 4 // width }}u]);
        let merged = (old & ~({{ 256 ** width - 1 }}u << shift)) | value;
        if atomicCompareExchangeWeak(&dst[entry / {{ 4 // width }}u], old, merged).exchanged {
            break;
        }
    }
    {% endif %}
{% endcall %}
