// Arithmetic on `f32` that keeps subnormals, which most GPUs take for zero.

fn add_f32(a: f32, b: f32) -> f32 {
    var sum = a + b;
    // Above this size, a subnormal is less than half a unit of the other operand.
    if below_f32(a, -100) & below_f32(b, -100) & (nonzero_f32(a) | nonzero_f32(b)) {
        let raised = pin_f32(scaled_product_f32(a, 1.0, 64) + scaled_product_f32(b, 1.0, 64));
        sum = scaled_product_f32(raised, 1.0, -64);
    }
    return sum;
}

fn subtract_f32(a: f32, b: f32) -> f32 { return add_f32(a, negative_f32(b)); }

fn multiply_f32(a: f32, b: f32) -> f32 {
    var product = pin_f32(a * b);
    if (below_f32(product, -125) | isnan_f32(product)) & nonzero_f32(a) & nonzero_f32(b) & ordered_f32(a, b) {
        product = with_product_sign_f32(scaled_product_f32(abs_f32(a), abs_f32(b), 0), a, b);
    }
    return product;
}

// For long sums, in which the test for subnormals would cost more than the addition.
fn quick_add_f32(a: f32, b: f32) -> f32 { return a + b; }
