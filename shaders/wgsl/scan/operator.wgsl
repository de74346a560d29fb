{# The items of a scan and their operator. The kernels need it to be associative only, and always
   pass the earlier item first. #}
alias Item = {{ item }};

const IDENTITY = Item({{ ("1u, 0u" if item == "vec2u" else 1) if op == "product" }});

fn combine(a: Item, b: Item) -> Item {
    {% if item != "vec2u" %}
    return {{ {"sum": "a + b", "product": "a * b", "max": "max(a, b)"}[op] }};
    {% elif op == "sum" %}
    let low = a.x + b.x;
    return vec2u(low, a.y + b.y + u32(low < a.x));
    {% elif op == "product" %}
    let low = vec2u(a.x, b.x) & vec2u(0xffffu);
    let high = vec2u(a.x, b.x) >> vec2u(16u);
    let inner = high.x * low.y + ((low.x * low.y) >> 16u);
    let outer = low.x * high.y + (inner & 0xffffu);
    let overflow = high.x * high.y + (inner >> 16u) + (outer >> 16u);
    return vec2u(a.x * b.x, overflow + a.x * b.y + a.y * b.x);
    {% else %}
    return select(a, b, a.y < b.y || (a.y == b.y && a.x < b.x));
    {% endif %}
}

fn choose(a: Item, b: Item, takes_b: bool) -> Item {
    return select(a, b, takes_b);
}
