//! The CBF byte-offset codec as plain loops, which take runs of one-byte tokens a block at a time.

use std::hint::select_unpredictable;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use crate::Copier;
use crate::pool::Pool;
use crate::simd::Simd;

const ESCAPE: u8 = 0x80;
/// The values that a thread encodes at a time.
const PART: usize = 1 << 19;
const ENCODED_BLOCK: usize = 512;
const DECODED_BLOCK: usize = 16;

/// A type of value, at whose width differences wrap.
pub trait Codec: Sized {
    /// The bytes that [`Codec::encode`] writes for each part of `values`.
    fn lengths(values: &[Self], threads: &Copier) -> Vec<usize>;

    /// Fills `out`, which has the sum of those `lengths`. False if they are not those of `values`.
    #[must_use]
    fn encode(values: &[Self], lengths: &[usize], out: &mut [u8], threads: &Copier) -> bool;

    /// Decodes until `out` is full or `data` has no whole value left.
    fn decode(data: &[u8], out: &mut [Self]) -> Contents;
}

trait Integer: Copy + Default + Into<i64> + Sync {
    /// The low bits of `wide`.
    fn wrapped(wide: i64) -> Self;

    /// The bytes in the token that leads from `previous` to it.
    fn token_len(self, previous: Self) -> u32;

    /// The first byte of that token.
    fn first_byte(self, previous: Self) -> u8;
}

macro_rules! integers {
    ($($signed:ty, $unsigned:ty;)*) => {$(
        impl Codec for $signed {
            fn lengths(values: &[Self], threads: &Copier) -> Vec<usize> {
                lengths_of(values, &threads.0)
            }

            fn encode(values: &[Self], lengths: &[usize], out: &mut [u8], threads: &Copier) -> bool {
                encode_into(values, lengths, out, &threads.0)
            }

            fn decode(data: &[u8], out: &mut [Self]) -> Contents {
                decode_into(data, out)
            }
        }

        impl Integer for $signed {
            #[inline(always)]
            fn wrapped(wide: i64) -> Self {
                wide as Self
            }

            #[inline(always)]
            fn token_len(self, previous: Self) -> u32 {
                let size = self.wrapping_sub(previous).unsigned_abs();
                let exceeds = |most: $unsigned| u32::from(size > most);
                1 | exceeds(0x7f) << 1 | exceeds(0x7fff) << 2 | exceeds(0x7fff_ffff) << 3
            }

            #[inline(always)]
            fn first_byte(self, previous: Self) -> u8 {
                // Both ends of the range have the bits of an escape.
                self.wrapping_sub(previous).clamp(-0x80, 0x80) as u8
            }
        }
    )*};
}

integers! {
    i32, u32;
    i64, u64;
}

/// The start of a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// How many whole values it holds, up to the number asked for.
    pub whole: usize,
    /// The byte at which they end.
    pub end: usize,
}

#[inline(always)]
fn difference<T: Integer>(value: T, previous: T) -> i64 {
    T::wrapped(value.into().wrapping_sub(previous.into())).into()
}

#[inline(always)]
fn has_escape(bytes: u64) -> bool {
    const EACH: u64 = u64::MAX / 0xff;
    bytes & !((bytes & (0x7f * EACH)) + 0x7f * EACH) & (0x80 * EACH) != 0
}

/// Writes one token at the start of `out`, and returns its length if it fits. What follows it is unspecified.
#[inline(always)]
fn put_token(difference: i64, out: &mut [u8]) -> Option<usize> {
    // Which of the common lengths comes next is often unpredictable, so they take no branch.
    if let Some(word) = out.first_chunk_mut::<8>()
        && difference.unsigned_abs() <= 0x7fff_ffff
    {
        let pick = |most, narrow, wide| {
            select_unpredictable(difference.unsigned_abs() <= most, narrow, wide)
        };
        let escaped = pick(0x7fff, difference << 8 | 0x80, difference << 24 | 0x80_0080);
        *word = pick(0x7f, difference, escaped).to_le_bytes();
        return Some(pick(0x7f, 1, pick(0x7fff, 3, 7)) as usize);
    }
    let mut put = |escapes: &[u8], width: usize| {
        let (head, payload) = out
            .get_mut(..escapes.len() + width)?
            .split_at_mut(escapes.len());
        head.copy_from_slice(escapes);
        payload.copy_from_slice(&difference.to_le_bytes()[..width]);
        Some(escapes.len() + width)
    };
    match difference.unsigned_abs() {
        0..=0x7f => put(&[], 1),
        0x80..=0x7fff => put(&[ESCAPE], 2),
        0x8000..=0x7fff_ffff => put(&[ESCAPE, 0, ESCAPE], 4),
        _ => put(&[ESCAPE, 0, ESCAPE, 0, 0, 0, ESCAPE], 8),
    }
}

/// The length and the difference of the token that `bytes` start with, if it is whole.
#[inline(always)]
fn get_token(bytes: &[u8]) -> Option<(usize, i64)> {
    Some(match *bytes {
        [first, ..] if first != ESCAPE => (1, first.cast_signed().into()),
        [_, 0, ESCAPE, 0, 0, 0, ESCAPE, ref rest @ ..] => {
            (15, i64::from_le_bytes(*rest.first_chunk()?))
        }
        [_, 0, ESCAPE, ref rest @ ..] => (7, i32::from_le_bytes(*rest.first_chunk()?).into()),
        [_, low, high, ..] => (3, i16::from_le_bytes([low, high]).into()),
        _ => return None,
    })
}

/// The value before a part, and the part.
fn part_of<T: Integer>(values: &[T], index: usize) -> (T, &[T]) {
    let (before, rest) = values.split_at(index * PART);
    let previous = before.last().copied().unwrap_or_default();
    (previous, &rest[..rest.len().min(PART)])
}

fn lengths_of<T: Integer>(values: &[T], pool: &Pool) -> Vec<usize> {
    let lengths = Vec::from_iter(values.chunks(PART).map(|_| AtomicUsize::new(0)));
    pool.for_each(lengths.len(), &|index| {
        let (previous, part) = part_of(values, index);
        lengths[index].store(length_of_part(previous, part), Ordering::Relaxed);
    });
    lengths.into_iter().map(AtomicUsize::into_inner).collect()
}

fn length_of_part<T: Integer>(previous: T, values: &[T]) -> usize {
    Simd::detect(u32::MAX).run(
        #[inline(always)]
        || {
            let mut sum = values[0].token_len(previous);
            for (&value, &previous) in values[1..].iter().zip(values) {
                sum = sum.wrapping_add(value.token_len(previous));
            }
            sum as usize
        },
    )
}

fn encode_into<T: Integer>(
    values: &[T],
    lengths: &[usize],
    mut out: &mut [u8],
    pool: &Pool,
) -> bool {
    let take = |&len: &usize| Mutex::new(out.split_off_mut(..len).expect("it has their sum"));
    let outs = Vec::from_iter(lengths.iter().map(take));
    let is_full = AtomicBool::new(true);
    pool.for_each(outs.len(), &|index| {
        let (previous, part) = part_of(values, index);
        let out = &mut outs[index].lock().expect("it has one user");
        if encode_part(previous, part, out) != Some(out.len()) {
            is_full.store(false, Ordering::Relaxed);
        }
    });
    is_full.into_inner()
}

/// The bytes that it has written, if they fit.
fn encode_part<T: Integer>(previous: T, values: &[T], out: &mut [u8]) -> Option<usize> {
    Simd::detect(u32::MAX).run(
        #[inline(always)]
        || {
            let mut end = put_token(difference(values[0], previous), out)?;
            let mut heads = [0; ENCODED_BLOCK];
            let blocks = values[1..].chunks(ENCODED_BLOCK);
            for (block, previous) in blocks.zip(values.chunks(ENCODED_BLOCK)) {
                // The first byte of each token. A loop of unknown length vectorises best.
                for ((head, &value), &previous) in heads.iter_mut().zip(block).zip(previous) {
                    *head = value.first_byte(previous);
                }
                for start in (0..block.len()).step_by(8) {
                    let group = *heads[start..].first_chunk().expect("it has whole groups");
                    if start + 8 <= block.len() && !has_escape(u64::from_ne_bytes(group)) {
                        out.get_mut(end..end + 8)?.copy_from_slice(&group);
                        end += 8;
                        continue;
                    }
                    for at in start..block.len().min(start + 8) {
                        end += put_token(difference(block[at], previous[at]), &mut out[end..])?;
                    }
                }
            }
            Some(end)
        },
    )
}

fn decode_into<T: Integer>(data: &[u8], out: &mut [T]) -> Contents {
    let (mut whole, mut end, mut value) = (0, 0, 0i64);
    while whole < out.len() {
        let block = data[end..].first_chunk::<DECODED_BLOCK>();
        if let Some((block, out)) = block.zip(out[whole..].first_chunk_mut::<DECODED_BLOCK>())
            && !block
                .iter()
                .fold(false, |found, &byte| found | (byte == ESCAPE))
        {
            for (slot, byte) in out.iter_mut().zip(block) {
                value = value.wrapping_add(byte.cast_signed().into());
                *slot = T::wrapped(value);
            }
            (whole, end) = (whole + DECODED_BLOCK, end + DECODED_BLOCK);
            continue;
        }
        for slot in out[whole..].iter_mut().take(DECODED_BLOCK) {
            let Some((len, difference)) = get_token(&data[end..]) else {
                return Contents { whole, end };
            };
            value = value.wrapping_add(difference);
            *slot = T::wrapped(value);
            (whole, end) = (whole + 1, end + len);
        }
    }
    Contents { whole, end }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_other_values_are_refused() {
        let (threads, short, long) = (Copier::default(), [1; 20], [1000; 20]);
        let encoded = |values: &[i32], measured: &[i32]| {
            let lengths = i32::lengths(measured, &threads);
            let mut out = vec![0; lengths.iter().sum()];
            i32::encode(values, &lengths, &mut out, &threads).then_some(out.len())
        };
        assert_eq!(encoded(&long, &long), Some(22));
        assert_eq!(encoded(&long, &short), None);
        assert_eq!(encoded(&short, &long), None);
    }
}
