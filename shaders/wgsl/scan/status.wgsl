{# What the tiles of a chained scan tell each other. Slot 0 counts the tiles handed out. Then each
   line has a slot for its seed, and one for each tile. #}
{% set pieces = 4 if item == "vec2u" else 2 %}
const PENDING = 0u;
// The item is the total of the tile.
const TOTAL = 1u;
// The item is the total of the line up to the end of the tile.
const PREFIX = 2u;

struct Status {
    state: u32,
    item: Item,
}

fn to_bits(item: Item) -> {{ "vec2u" if item == "vec2u" else "u32" }} {
    return {{ "bitcast<u32>(item)" if item == "f32" else "item" }};
}

{% if is_one_word %}
@group(0) @binding({{ status_binding }}) var<storage, read_write> slots: array<atomic<u64>>;

fn take_ticket() -> u32 {
    return u32(atomicAdd(&slots[0], 1lu));
}

fn publish(slot: u32, state: u32, item: Item) {
    atomicStore(&slots[slot * {{ slot_bytes // 8 }}u], (u64(state) << 32u) | u64(to_bits(item)));
}

fn inspect(slot: u32) -> Status {
    let word = atomicLoad(&slots[slot * {{ slot_bytes // 8 }}u]);
    return Status(u32(word >> 32u), bitcast<Item>(u32(word)));
}
{% else %}
// Atomics order nothing but themselves, so each word holds 16 bits of the item and its own copy of
// the state. A slot has one writer, who writes each state once: pieces that agree belong together.
@group(0) @binding({{ status_binding }}) var<storage, read_write> slots: array<atomic<u32>>;

fn take_ticket() -> u32 {
    return atomicAdd(&slots[0], 1u);
}

fn publish(slot: u32, state: u32, item: Item) {
    let bits = to_bits(item);
    {% for i in range(pieces) %}
    atomicStore(&slots[slot * {{ slot_bytes // 4 }}u + {{ i }}u], (state << 16u) | ((bits{{ "." ~ "xy"[i // 2] if pieces == 4 }} >> {{ i % 2 * 16 }}u) & 0xffffu));
    {% endfor %}
}

fn inspect(slot: u32) -> Status {
    {% for i in range(pieces) %}
    let piece{{ i }} = atomicLoad(&slots[slot * {{ slot_bytes // 4 }}u + {{ i }}u]);
    {% endfor %}
    let bits = {{ "vec2u" if item == "vec2u" else "u32" }}({% for i in range(0, pieces, 2) %}(piece{{ i }} & 0xffffu) | (piece{{ i + 1 }} << 16u), {% endfor %});
    // The states have no bit in common, so a disagreement reads as pending.
    let state = (piece0{% for i in range(1, pieces) %} & piece{{ i }}{% endfor %}) >> 16u;
    return Status(state, bitcast<Item>(bits));
}
{% endif %}
