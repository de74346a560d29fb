// Values of 64 bits, as two words, which every device has.
alias Value = vec2u;
alias Group = array<Value, 4>;

fn value_of(low: i32, high: i32) -> Value { return vec2u(vec2(low, high)); }
fn words_of(value: Value) -> vec2i { return vec2i(value); }
fn plus(a: Value, b: Value) -> Value { return a + b + vec2(0, u32(a.x + b.x < a.x)); }
fn minus(a: Value, b: Value) -> Value { return a - b - vec2(0, u32(a.x < b.x)); }
