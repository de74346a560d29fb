// The four bytes from any position.
fn word_at(position: u32) -> u32 {
    let shift = 8 * (position % 4);
    return (data[position / 4] >> shift) | ((data[position / 4 + 1] << 1) << (31 - shift));
}

// The top bit of each of its bytes that is 0x80.
fn escapes_in(word: u32) -> u32 {
    return word & ~((word & 0x7f7f7f7f) + 0x7f7f7f7f) & 0x80808080;
}

fn signed_bits(word: u32, offset: u32, bits: u32) -> Value {
    let number = bitcast<i32>(word << (32 - offset - bits)) >> (32 - bits);
    return value_of(number, number >> 31);
}

struct Token {
    length: u32,
    difference: Value,
}

fn token_at(position: u32) -> Token {
    let head = word_at(position);
    if (head & 0xff) != 0x80 {
        return Token(1, signed_bits(head, 0, 8));
    }
    if (head & 0xffffff) != 0x800080 {
        return Token(3, signed_bits(head, 8, 16));
    }
    let word = word_at(position + 3);
    if word != 0x80000000 {
        return Token(7, signed_bits(word, 0, 32));
    }
    return Token(15, value_of(bitcast<i32>(word_at(position + 7)), bitcast<i32>(word_at(position + 11))));
}

// A table of 16 nibbles: if a token reaches so many bytes into a stretch of the stream, how many
// the last token of that stretch reaches into the next.
alias Crossing = vec2u;
const STAY = Crossing(0x76543210, 0xfedcba98);

fn skip_after(table: Crossing, skip: u32) -> u32 {
    return (select(table.x, table.y, skip >= 8) >> (4 * (skip % 8))) & 15;
}

// The table of a stretch that starts `bytes` earlier, at most 15, with tokens that all lead to `skip`.
fn extended(table: Crossing, bytes: u32, skip: u32) -> Crossing {
    let fill = skip * 0x11111111;
    let words = select(vec3(fill, table), vec3(fill, fill, table.x), bytes >= 8);
    let shift = 4 * (bytes % 8);
    return (words.yz << vec2(shift)) | ((words.xy >> vec2(1)) >> vec2(31 - shift));
}

// From the end backwards, an escape byte at a time: each token leads to an entry that is known.
fn crossing(chunk: u32) -> Crossing {
    var escapes = 0u;
    for (var k = 0u; k < CHUNK / 4; k++) {
        escapes |= ((escapes_in(data[chunk * (CHUNK / 4) + k]) * 0x00204081) >> 28) << (4 * k);
    }
    var table = STAY;
    var known = CHUNK;
    while escapes != 0 {
        let place = firstLeadingBit(escapes);
        table = extended(table, min(known - place - 1, 15), table.x & 15);
        table = extended(table, 1, skip_after(table, token_at(chunk * CHUNK + place).length - 1));
        escapes ^= 1u << place;
        known = place;
    }
    return extended(table, min(known, 15), table.x & 15);
}

// After a few plain bytes, it no longer matters where a stretch was entered.
fn is_settled(table: Crossing) -> bool {
    return all(table == vec2((table.x & 15) * 0x11111111));
}

// How far a token reaches into a chunk, if the few chunks before it decide that. If not, it says so.
fn skip_nearby(chunk: u32) -> u32 {
    var first = chunk - 1;
    // Before the stream is a table of zeros, which is settled.
    while !is_settled(crossings[first]) {
        if chunk - first == 16 {
            atomicStore(&report[2], 1);
            return 0;
        }
        first--;
    }
    var skip = 0u;
    for (; first != chunk; first++) {
        skip = skip_after(crossings[first], skip);
    }
    return skip;
}

fn one_after_the_other(first: Crossing, second: Crossing) -> Crossing {
    if all(first == STAY) || is_settled(second) {
        return second;
    }
    // One turn for each different entry of `first`, of which there are few.
    var both = Crossing();
    var left = vec2(0x11111111u);
    while any(left != vec2(0)) {
        let lowest = first >> firstTrailingBit(left);
        let skip = select(lowest.x, lowest.y, left.x == 0) & 15;
        var differences = first ^ vec2(skip * 0x11111111);
        differences |= differences >> vec2(2);
        let same = left & ~(differences | (differences >> vec2(1)));
        both |= same * skip_after(second, skip);
        left ^= same;
    }
    return both;
}

// How many tokens there have been, and the value after the last.
struct Progress {
    count: u32,
    value: Value,
}

struct Reader {
    position: u32,
    value: Value,
}

fn read_one(reader: ptr<function, Reader>) -> Value {
    let token = token_at(reader.position);
    *reader = Reader(reader.position + token.length, plus(reader.value, token.difference));
    return reader.value;
}

// Four tokens of one byte each, which are `word`.
fn read_plain(reader: ptr<function, Reader>, word: u32) -> Group {
    let first = plus(reader.value, signed_bits(word, 0, 8));
    let second = plus(first, signed_bits(word, 8, 8));
    let third = plus(second, signed_bits(word, 16, 8));
    *reader = Reader(reader.position + 4, plus(third, signed_bits(word, 24, 8)));
    return Group(first, second, third, reader.value);
}

// Of the tokens that start in a chunk.
fn tally(chunk: u32, skip: u32) -> Progress {
    let end = min((chunk + 1) * CHUNK, size);
    var reader = Reader(chunk * CHUNK + skip, Value());
    var tokens = 0u;
    while reader.position < end {
        let word = word_at(reader.position);
        if reader.position + 4 <= end && escapes_in(word) == 0 {
            _ = read_plain(&reader, word);
            tokens += 4;
        } else {
            _ = read_one(&reader);
            tokens++;
        }
    }
    return Progress(tokens, reader.value);
}

// Reports how many whole values there are, up to `count`, and where they end. Only the chunk with
// the token at which that is decided does so.
fn audit(start: u32, first: u32, end: u32) {
    var position = start;
    for (var index = first; index < min(end, count + 1); index++) {
        let next = position + token_at(position).length;
        if index == count || next >= size {
            let is_whole = index < count && next == size;
            atomicStore(&report[0], index + u32(is_whole));
            atomicStore(&report[1], select(position, size, is_whole));
        }
        position = next;
    }
}

// A chunk stores the groups of four values that start with one of its tokens, and for the last of
// them reads on into the next chunk.
fn write_chunk(chunk: u32, skip: u32, before: Progress, end: u32) {
    var reader = Reader(chunk * CHUNK + skip, before.value);
    if chunk + 2 >= N || end > count {
        audit(reader.position, before.count, end);
    }
    var index = before.count;
    for (; index % 4 != 0; index++) {
        _ = read_one(&reader);
    }
    for (; index < end; index += 4) {
        let word = word_at(reader.position);
        var group: Group;
        if escapes_in(word) != 0 {
            group = Group(read_one(&reader), read_one(&reader), read_one(&reader), read_one(&reader));
        } else {
            group = read_plain(&reader, word);
        }
        values[index / 4] = group;
    }
}
