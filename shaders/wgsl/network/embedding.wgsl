// Copies rows of a table, or adds their gradients to it. The table may be one part of a larger one.
{% from "common/launch.wgsl" import entry_point %}
{% from "network/operands.wgsl" import declare, unravel %}

{% call declare() %}
    count: u32,
    first_row: u32,
    skipped_row: u32,
{% endcall %}

{% if kernel == "embedding_gradient" %}
// The row of the table for the `rank`th of the sorted indices.
fn row_of(rank: u32) -> u32 {
    return read_indices(indices_at(read_order(order_at(rank))));
}

{% endif %}
{% call entry_point(threads) %}
    let slot = group * {{ threads }}u + thread;
    if slot >= params.count {
        return;
    }
{{ unravel("y", [0, 1], "slot") }}
    {% if kernel == "embedding" %}
    let row = read_indices(indices_at(i0)) - params.first_row;
    if row < params.table_len0 {
        store_y(y_at(i0, i1), load_table(table_at(row, i1)));
    }
    {% else %}
    // The first of each run of equal indices sums the run, in its order.
    let row = row_of(i0);
    if row - params.first_row >= params.table_len0 || row == params.skipped_row || (i0 > 0u && row_of(i0 - 1u) == row) {
        return;
    }
    let at = table_at(row - params.first_row, i1);
    var sum = read_table(at);
    for (var rank = i0; rank < params.y_len0 && row_of(rank) == row; rank++) {
        sum += read_y(y_at(read_order(order_at(rank)), i1));
    }
    write_table(at, sum);
    {% endif %}
{% endcall %}
