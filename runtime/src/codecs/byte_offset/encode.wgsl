// The bytes in the token for a difference. The most negative number of a width means "wider".
fn token_length(difference: vec2i) -> u32 {
    let low = bitcast<u32>(difference.x);
    let length = select(select(7u, 3u, low + 32767 <= 65534), 1u, low + 127 <= 254);
    return select(length, 15u, difference.y != difference.x >> 31 || low == 0x80000000);
}

fn length_of_chunk(chunk: u32) -> u32 {
    let first = chunk * CHUNK;
    var previous = values[first - 1];
    var length = 0u;
    for (var k = 0u; k < CHUNK; k++) {
        let value = values[first + k];
        length += select(0u, token_length(words_of(minus(value, previous))), first + k < arrayLength(&values));
        previous = value;
    }
    return length;
}

// Gathers bytes into words, and stores those from `first` up to `end`.
struct Writer {
    first: u32,
    end: u32,
    position: u32,
    pending: u32,
}

// `bytes` has `length` of them, at most four, and zeros above.
fn append(writer: ptr<function, Writer>, bytes: u32, length: u32) {
    let word = writer.position / 4;
    let filled = writer.position % 4;
    writer.pending |= bytes << (8 * filled);
    writer.position += length;
    if filled + length >= 4 {
        if word >= writer.first && word < writer.end {
            stream[word] = writer.pending;
        }
        writer.pending = (bytes >> 1) >> (31 - 8 * filled);
    }
}

// A chunk stores the words that start within its bytes. To fill the last it encodes up to three
// values of the next chunk as well, so that no two share a word.
fn write_chunk(chunk: u32, start: u32, end: u32) {
    var writer = Writer((start + 3) / 4, (end + 3) / 4, start, 0);
    var previous = values[chunk * CHUNK - 1];
    for (var index = chunk * CHUNK; writer.position / 4 < writer.end; index++) {
        let value = values[index];
        let difference = words_of(minus(value, previous));
        let low = bitcast<u32>(difference.x);
        let length = token_length(difference);
        let escaped = 0x80 | (select(0x8000u, low & 0xffff, length == 3) << 8);
        append(&writer, select(escaped, low & 0xff, length == 1), min(length, 3));
        if length == 15 {
            append(&writer, 0x80000000, 4);
            append(&writer, low, 4);
        }
        if length >= 7 {
            append(&writer, select(low, bitcast<u32>(difference.y), length == 15), 4);
        }
        previous = value;
    }
}
