{# What every kernel shares with `launch.rs`. `fused/ports.rs` looks for the comment among the fields. #}

{# Declares `params`: the caller's fields after the range of workgroups, then `rank` axes. #}
{% macro parameters(rank=0) %}
struct Params {
    first_group: u32,
    end_group: u32,
    // Further parameters.
{{ caller() }}
    {% for i in range(rank) %}
    axis{{ i }}: vec4u,
    {% endfor %}
}

var<immediate> params: Params;

// How far the `index`th point of the axes is from the origin of each operand. An axis is a length
// and three strides; the outermost has the length zero. They are separate fields because
// Direct3D cannot index its root constants.
fn offsets(index: u32) -> vec3u {
    {% if rank == 0 %}
    return vec3u();
    {% else %}
    var rest = index;
    var sum = vec3u();
    {% for i in range(rank - 1) %}
    if params.axis{{ i }}.x == 0u {
        return sum + rest * params.axis{{ i }}.yzw;
    }
    sum += (rest % params.axis{{ i }}.x) * params.axis{{ i }}.yzw;
    rest /= params.axis{{ i }}.x;
    {% endfor %}
    return sum + rest * params.axis{{ rank - 1 }}.yzw;
    {% endif %}
}
{% endmacro %}

{# Declares the entry point. The caller's statements see `group` and `thread`. #}
{% macro entry_point(threads, builtins={}) %}
@compute @workgroup_size({{ threads }})
fn main(
    @builtin(workgroup_id) group_id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
    {% for name in builtins %}
    @builtin({{ builtins[name] }}) {{ name }}: u32,
    {% endfor %}
) {
    // A launch may be folded into rows and cut into dispatches. The workgroups that reach
    // `params.end_group` only pad the last row.
    let group = params.first_group + group_id.y * grid.x + group_id.x;
    if group >= params.end_group {
        return;
    }
{{ caller() }}
}
{% endmacro %}
