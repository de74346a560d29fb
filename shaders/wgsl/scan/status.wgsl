{# What the tiles of a chained scan tell each other. Slot 0 counts the tiles handed out. Then each
   line has a slot for its seed, and one for each tile. #}
{% set pieces = words if has_wide_atomics else 2 * words %}
{% set slot_len = slot_bytes // (8 if has_wide_atomics else 4) %}
{% set piece_type = "u64" if has_wide_atomics else "u32" %}
{% set piece_bits = 32 if has_wide_atomics else 16 %}
const PENDING = 0u;
// The item is the total of the tile.
const TOTAL = 1u;
// The item is the total of the line up to the end of the tile.
const PREFIX = 2u;

struct Status {
    state: u32,
    item: Item,
}

// Atomics order nothing but themselves, so half of each holds a piece of the item and the other half
// the state. A slot has one writer, who writes each state once: pieces that agree belong together.
@group(0) @binding({{ status_binding }}) var<storage, read_write> slots: array<atomic<{{ piece_type }}>>;

fn take_ticket() -> u32 {
    return u32(atomicAdd(&slots[0], {{ piece_type }}(1)));
}

fn publish(slot: u32, state: u32, item: Item) {
    {% for i in range(words) %}
    let word{{ i }} = {{ "item.word" ~ i if family == "snippets" else "item." ~ "xy"[i] if words == 2 else "bitcast<u32>(item)" }};
    {% endfor %}
    {% for i in range(pieces) %}
    {% set piece = "u64(word" ~ i ~ ")" if has_wide_atomics else "((word" ~ i // 2 ~ " >> " ~ i % 2 * 16 ~ "u) & 0xffffu)" %}
    atomicStore(&slots[slot * {{ slot_len }}u + {{ i }}u], ({{ piece_type }}(state) << {{ piece_bits }}u) | {{ piece }});
    {% endfor %}
}

fn inspect(slot: u32) -> Status {
    {% for i in range(pieces) %}
    let piece{{ i }} = atomicLoad(&slots[slot * {{ slot_len }}u + {{ i }}u]);
    {% endfor %}
    {% for i in range(words) %}
    let word{{ i }} = {{ "u32(piece" ~ i ~ ")" if has_wide_atomics else "(piece" ~ 2 * i ~ " & 0xffffu) | (piece" ~ (2 * i + 1) ~ " << 16u)" }};
    {% endfor %}
    // The states have no bit in common, so a disagreement reads as pending.
    let state = u32((piece0{% for i in range(1, pieces) %} & piece{{ i }}{% endfor %}) >> {{ piece_bits }}u);
    let item = {{ "bitcast<Item>" if family == "scan" and words == 1 else "Item" }}({% for i in range(words) %}word{{ i }}, {% endfor %});
    {% if family == "snippets" %}
    // There is one line, and its slots are only zeroed, so that this needs no kernel of its own.
    return Status(select(state, PREFIX, slot == 1u), choose(item, IDENTITY, slot == 1u));
    {% else %}
    return Status(state, item);
    {% endif %}
}
