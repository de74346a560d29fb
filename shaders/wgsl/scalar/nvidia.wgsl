// Functions that count on NVIDIA's hardware: its `exp2` and its reciprocal are good to two units
// and to one, and infinities and NaN pass through both.

fn tanh_f32(x: f32) -> f32 {
    let far = 1.0 - 2.0 * inverse_f32(exp2(abs(x) * (2.0 * LOG2_E_f32)) + 1.0);
    let z = x * x;
    let near = fma(x * z, tanh_series_f32(z), x);
    return select(select(copysign_f32(far, x), near, abs(x) < 0.625), x, abs(x) < 0x1p-30);
}
