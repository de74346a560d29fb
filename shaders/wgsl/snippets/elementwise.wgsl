// Runs a user's statement for each index. An invocation takes `lanes` consecutive ones.
{% from "common/launch.wgsl" import parameters, entry_point %}
{% from "snippets/visit.wgsl" import visit %}

{% call parameters() %}
{% include "snippets/params.wgsl" %}
{% endcall %}

{% include "snippets/arguments.wgsl" %}

{% call entry_point(threads) %}
    let position = (group * {{ threads }}u + thread) * {{ lanes }}u;
    let end = params.count;
    if position >= end {
        return;
    }
    take_values();
    {% call(lane) visit(arrays, lanes, true) %}
    if position + {{ lane }}u < end {
        wycl_output(position + {{ lane }}u);
    }
    {% endcall %}
{% endcall %}
