// Values of 32 bits.
alias Value = i32;
alias Group = vec4i;

fn value_of(low: i32, high: i32) -> Value { return low; }
fn words_of(value: Value) -> vec2i { return vec2(value, value >> 31); }
fn plus(a: Value, b: Value) -> Value { return a + b; }
fn minus(a: Value, b: Value) -> Value { return a - b; }
