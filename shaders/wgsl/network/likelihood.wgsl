// The negative log-likelihood of each sample, its total in one workgroup, or its gradient.
{% from "common/launch.wgsl" import entry_point %}
{% from "network/operands.wgsl" import declare, team_total, unravel %}

{% call declare() %}
    count: u32,
    // For a total: whether it is a weighted mean.
    divides: u32,
    ignored: u32,
{% endcall %}

fn counts(label: u32) -> bool {
    return label < params.x_len1 && label != params.ignored;
}

fn weight_of(label: u32) -> Item {
    return {{ "read_classes(classes_at(label))" if "classes" in names else "Item(1)" }};
}

{% if kernel != "likelihood_gradient" %}
// The loss of a sample, and its weight.
fn loss_of(i0: u32, i1: u32) -> vec2<Item> {
    let label = read_labels(labels_at(i0, i1));
    if counts(label) {
        return weight_of(label) * vec2(-read_x(x_at(i0, label, i1)), 1.0);
    }
    return vec2<Item>();
}
{% endif %}
{% if kernel == "total_likelihood" %}

struct Team {
    lanes: u32,
    lane: u32,
    gap: u32,
}

{{ team_total("sum_losses") }}
{{ team_total("sum_weights") }}
{% endif %}

{% call entry_point(threads) %}
    {% if kernel == "total_likelihood" %}
    var sum = vec2<Item>();
    for (var sample = thread; sample < params.count; sample += {{ threads }}u) {
        sum += loss_of(sample / params.labels_len1, sample % params.labels_len1);
    }
    let team = Team({{ threads }}u, thread, 1u);
    let loss = sum_losses(team, thread, sum.x);
    let weight = sum_weights(team, thread, sum.y);
    if thread == 0u {
        write_losses(losses_at(), select(loss, divide_{{ item }}(loss, weight), params.divides != 0u));
        write_weights(weights_at(), weight);
    }
    {% else %}
    let slot = group * {{ threads }}u + thread;
    if slot >= params.count {
        return;
    }
    {% if kernel == "likelihoods" %}
{{ unravel("labels", [0, 1], "slot") }}
    let loss = loss_of(i0, i1);
    write_losses(losses_at(i0, i1), loss.x);
    write_weights(weights_at(i0, i1), loss.y);
    {% else %}
{{ unravel("x", [0, 1, 2], "slot") }}
    var gradient = Item();
    if read_labels(labels_at(i0, i2)) == i1 && counts(i1) {
        gradient = -weight_of(i1) * read_losses(losses_at(i0, i2));
        {% if "divisor" in names %}
        gradient = divide_{{ item }}(gradient, read_divisor(divisor_at()));
        {% endif %}
    }
    write_x(x_at(i0, i1, i2), gradient);
    {% endif %}
    {% endif %}
{% endcall %}
