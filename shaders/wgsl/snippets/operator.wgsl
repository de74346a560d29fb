{# As `scan/operator.wgsl`, for a user's items. The kernels see one as plain words, of which the last
   says in a segmented scan whether a segment starts within what the item covers. #}
{% from "snippets/words.wgsl" import from_words, to_item, to_value %}
{% include "snippets/arguments.wgsl" %}

struct Item {
    {% for i in range(words) %}
    word{{ i }}: u32,
    {% endfor %}
}

// Not a constant, since the neutral value may depend on the arguments.
var<private> IDENTITY: Item;

fn gather(item: Item) -> wycl_Item {
    var value: wycl_Item;
    {% for member in members %}
    value{{ member.path }} = {{ from_words(member.scalar, "item.word", member.first_word) }};
    {% endfor %}
    return value;
}

fn choose(a: Item, b: Item, takes_b: bool) -> Item {
    return Item({% for i in range(words) %}select(a.word{{ i }}, b.word{{ i }}, takes_b), {% endfor %});
}

{% set flag = ".word" ~ (words - 1) %}
fn combine(a: Item, b: Item) -> Item {
    let value = wycl_combine({{ to_value(members, "a") }}, {{ to_value(members, "b") }});
    {% if is_segmented %}
    return choose({{ to_item(members, "value", "a" ~ flag) }}, b, b{{ flag }} != 0u);
    {% else %}
    return {{ to_item(members, "value", "") }};
    {% endif %}
}

fn prepare() {
    take_values();
    let value = wycl_neutral();
    IDENTITY = {{ to_item(members, "value", "0u" if is_segmented else "") }};
}
