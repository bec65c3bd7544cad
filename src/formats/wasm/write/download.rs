//! What code costs once it is compressed for download.

use miniz_oxide::deflate::compress_to_vec;

/// How far back DEFLATE looks for a repeat, and how long one can be.
const WINDOW: usize = 1 << 15;
const REPEATS: std::ops::RangeInclusive<usize> = 4..=258;
/// How many earlier places are tried for each repeat.
const TRIES: usize = 12;
const HASH_BITS: u32 = 16;
/// The usual bits of a byte that is spelled out, and of a repeat apart from its distance.
const LITERAL_BITS: f64 = 6.5;
const REPEAT_BITS: f64 = 7.0;

/// The size of `bytes` under gzip at this `level`, without its header.
pub(in crate::formats::wasm) fn compressed_size(bytes: &[u8], level: u8) -> usize {
    compress_to_vec(bytes, level).len()
}

/// Roughly the compressed bytes of each of the `pieces`, where it stands among the others.
/// A compressor would only tell their sum.
pub(super) fn prices(pieces: &[&[u8]]) -> Vec<f64> {
    let text = pieces.concat();
    let hash = |at: usize| {
        let word = u32::from_le_bytes(*text[at..].first_chunk()?);
        Some((word.wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize)
    };
    // Places with one hash form a chain, latest first.
    let mut latest: Vec<Option<u32>> = vec![None; 1 << HASH_BITS];
    let mut earlier: Vec<Option<u32>> = vec![None; WINDOW];
    let (mut at, mut end) = (0, 0);
    let mut prices = Vec::with_capacity(pieces.len());
    for piece in pieces {
        end += piece.len();
        let mut bits = 0.0;
        while at < end {
            let ahead = &text[at..end.min(at + REPEATS.end())];
            let first = hash(at).and_then(|hash| latest[hash]);
            let chain = std::iter::successors(first, |&from| earlier[from as usize % WINDOW]);
            let near = chain.map(|from| from as usize).take_while(|from| at - from < WINDOW);
            let repeat = |from: usize| {
                (text[from..].iter().zip(ahead).take_while(|(a, b)| a == b).count(), from)
            };
            let length = match near.take(TRIES).map(repeat).max() {
                Some((length, from)) if REPEATS.contains(&length) => {
                    bits += REPEAT_BITS + f64::from((at - from).ilog2());
                    length
                }
                _ => {
                    bits += LITERAL_BITS;
                    1
                }
            };
            for place in at..at + length {
                if let Some(hash) = hash(place) {
                    earlier[place % WINDOW] = latest[hash].replace(place as u32);
                }
            }
            at += length;
        }
        prices.push(bits / 8.0);
    }
    prices
}
