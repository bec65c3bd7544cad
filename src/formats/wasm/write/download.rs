//! What code costs once it is compressed for download.

use std::mem::replace;
use std::ops::{Range, RangeInclusive};

use zlib_rs::{DeflateConfig, compress_bound, compress_slice};

use crate::workers::Workers;

/// How far back DEFLATE looks for a repeat, and how long one can be.
const WINDOW: usize = 1 << 15;
const REPEATS: RangeInclusive<usize> = 4..=258;
/// How many earlier places are tried for each repeat.
const TRIES: usize = 12;
const HASH_BITS: u32 = 16;
/// The bytes that one thread prices at a time. It has to read the window before them too.
const BATCH: usize = 16 * WINDOW;
/// The usual bits of a byte that is spelled out, and of a repeat apart from its distance.
const LITERAL_BITS: f64 = 6.5;
const REPEAT_BITS: f64 = 7.0;

/// The size of `bytes` under gzip at this `level`, without its header.
pub(in crate::formats::wasm) fn compressed_size(bytes: &[u8], level: u8) -> usize {
    // Below 7 this library searches less than gzip does. Negative bits ask for no header.
    let config = DeflateConfig { window_bits: -15, ..DeflateConfig::new(level.max(7).into()) };
    compress_slice(&mut vec![0; compress_bound(bytes.len())], bytes, config).0.len()
}

/// Roughly the compressed bytes of each of the `pieces`, where it stands among the others.
/// A compressor would only tell their sum.
pub(super) fn prices(pieces: &[&[u8]], workers: Workers) -> Vec<f64> {
    let text = pieces.concat();
    let mut end = 0;
    let place = |piece: &&[u8]| {
        end += piece.len();
        end - piece.len()..end
    };
    let places: Vec<Range<usize>> = pieces.iter().map(place).collect();
    let batches = places.chunk_by(|a, b| a.start / BATCH == b.start / BATCH).collect();
    let price = |batch: &[Range<usize>]| {
        let mut repeats = Repeats::new(&text);
        repeats.learn(batch[0].start.saturating_sub(WINDOW)..batch[0].start);
        batch.iter().map(|piece| repeats.price(piece.clone())).collect::<Vec<f64>>()
    };
    workers.map(batches, price).concat()
}

/// The places of a text that have been passed. Those with one hash form a chain, latest first.
struct Repeats<'t> {
    text: &'t [u8],
    latest: Vec<u32>,
    earlier: Vec<u32>,
}

/// The end of a chain.
const NOWHERE: u32 = u32::MAX;

impl<'t> Repeats<'t> {
    fn new(text: &'t [u8]) -> Self {
        Self { text, latest: vec![NOWHERE; 1 << HASH_BITS], earlier: vec![NOWHERE; WINDOW] }
    }

    fn price(&mut self, Range { start: mut at, end }: Range<usize>) -> f64 {
        let mut bits = 0.0;
        while at < end {
            let (mut length, from) = self.longest(at, end.min(at + REPEATS.end()));
            if REPEATS.contains(&length) {
                bits += REPEAT_BITS + f64::from((at - from).ilog2());
            } else {
                (bits, length) = (bits + LITERAL_BITS, 1);
            }
            self.learn(at..at + length);
            at += length;
        }
        bits / 8.0
    }

    fn learn(&mut self, places: Range<usize>) {
        let words = self.text[places.start..].array_windows();
        for (place, &word) in places.zip(words) {
            self.earlier[place % WINDOW] = replace(&mut self.latest[hash(word)], place as u32);
        }
    }

    /// The length and the place of the longest repeat of the text from `at` up to `end`.
    fn longest(&self, at: usize, end: usize) -> (usize, usize) {
        let (ahead, mut best) = (&self.text[at..end], (0, 0));
        let mut next = ahead.first_chunk().map_or(NOWHERE, |&word| self.latest[hash(word)]);
        for _ in 0..TRIES {
            let from = next as usize;
            if next == NOWHERE || at - from >= WINDOW || best.0 == ahead.len() {
                break;
            }
            // Most places differ at the very byte that they would have to add.
            if self.text[from + best.0] == ahead[best.0] {
                best = best.max((common_length(&self.text[from..], ahead), from));
            }
            next = self.earlier[from % WINDOW];
        }
        best
    }
}

fn hash(word: [u8; 4]) -> usize {
    (u32::from_le_bytes(word).wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize
}

fn common_length(a: &[u8], b: &[u8]) -> usize {
    let mut length = 0;
    for (&a, &b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        let differences = u64::from_le_bytes(a) ^ u64::from_le_bytes(b);
        if differences != 0 {
            return length + differences.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + a[length..].iter().zip(&b[length..]).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regular_code_has_the_size_that_zlib_gives() {
        let (mut sets, mut gets) = (Vec::new(), Vec::new());
        for n in 0..3000_u16 {
            let (low, high) = (n as u8 | 0x80, (n >> 7) as u8);
            sets.extend([0x41, low, high, 0x10, 0, 0x21, low, high]);
            gets.extend([0x20, low, high, 0x10, 0, 0x1a]);
        }
        let code = [sets, gets].concat();
        // From the C library at level 6. GNU gzip gives 6% more, and this one at 6 gives 20% more.
        let expected = 16_264;
        assert!(compressed_size(&code, 6).abs_diff(expected) < expected / 50);
    }

    #[test]
    fn a_repeat_is_cheap_across_the_border_of_a_batch() {
        let mut random = fastrand::Rng::with_seed(1);
        let noise: Vec<u8> = (0..BATCH).map(|_| random.u8(..)).collect();
        let (near, far) = (&noise[BATCH - 1000..], &noise[..1000]);
        let prices = prices(&[&noise, near, far], Workers::Pool);
        assert!(prices[1] < 10.0 && prices[2] > 800.0, "{prices:?}");
    }
}
