// Writes the `slot`th word that a run of `len` narrow elements touches from `dst_start` on.
// Element `i` of the run is `fetch(src_start + i * src_step)`.
fn write_word(dst_start: u32, len: u32, slot: u32, src_start: u32, src_step: u32) {
    let word = dst_start / {{ 4 // width }}u + slot;
    // Wraps for elements before the run, which then compare as lying after it.
    let first = word * {{ 4 // width }}u - dst_start;
    var mask = 0u;
    var bits = 0u;
    {% for i in range(4 // width) %}
    if first + {{ i }}u < len {
        mask |= {{ 256 ** width - 1 }}u << {{ 8 * width * i }}u;
        bits |= fetch(src_start + (first + {{ i }}u) * src_step) << {{ 8 * width * i }}u;
    }
    {% endfor %}
    store_dst_bits(word, mask, bits);
}
