// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).

fn philox_block(counter: vec2u, seed: vec2u) -> vec4u {
    var state = vec4u(counter, 0u, 0u);
    var key = seed;
    for (var i = 0u; i < 10u; i++) {
        let first = multiply_wide(0xd2511f53u, state.x);
        let second = multiply_wide(0xcd9e8d57u, state.z);
        state = vec4u(second.y ^ state.y ^ key.x, second.x, first.y ^ state.w ^ key.y, first.x);
        key += vec2u(0x9e3779b9u, 0xbb67ae85u);
    }
    return state;
}

// The upper 64 bits of `word * bound + carry`, which has 96.
fn upper_product(word: u32, bound: vec2u, carry: vec2u) -> vec2u {
    let low = add_u64(multiply_wide(word, bound.x), vec2u(carry.x, 0u));
    return add_u64(add_u64(multiply_wide(word, bound.y), vec2u(carry.y, 0u)), vec2u(low.y, 0u));
}

// A block, as a fraction of 128 bits, times `bound`; so no bias exceeds 2^-64. Zero means 2^64.
fn random_below(counter: vec2u, seed: vec2u, bound: vec2u) -> vec2u {
    let block = philox_block(counter, seed);
    let low = upper_product(block.y, bound, upper_product(block.x, bound, vec2u()));
    let scaled = upper_product(block.w, bound, upper_product(block.z, bound, low));
    return select(scaled, block.zw, all(bound == vec2u()));
}
