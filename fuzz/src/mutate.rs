//! Changes to words and lines, which get past a lexer far more often than changes to bytes.

use fastrand::Rng;

/// Words that can often stand in for each other.
const ALIKE: &[&str] = &[
    "0 1 2 3 -1 7 8 31 32 63 64 100 255 256 2147483647 -2147483648 4294967296 \
     9223372036854775807 -9223372036854775808 undef",
    "0.0 -0.0 1.0 0.5 2.0 1e308 inf nan",
    "true false",
    "add sub mul div rem div_u rem_u div_strict add_ovf sub_ovf mul_ovf and or xor shl shr shr_u \
     rotl rotr check_index",
    "eq ne lt le gt ge lt_u le_u gt_u ge_u",
    "neg abs not clz ctz popcnt extend8 extend16 extend32 same_as identity_hash length",
    "fadd fsub fmul fdiv fmin fmax fcopysign",
    "feq fne flt fle fgt fge",
    "i64 i32 u8 i8 i16 u16 f64 f32 bool char int float",
    "ref nonnull ptr",
    "cast_pointer checked_cast is_instance",
    "incref decref keepalive close free print throw yield return",
    "immutable override counted finalized export noinline generic owned explicit separate extern root",
    "nonneg nonzero nonnull pow2 log2 removable private min max width zero",
    "getfield setfield known vset fresh malloc virtual select ptradd ptr_eq",
    "null any none",
];

/// `text` after a few changes.
pub fn text(text: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for _ in 0..rng.usize(1..4) {
        if lines.is_empty() {
            break;
        }
        change(&mut lines, rng);
    }
    lines.join("\n") + "\n"
}

fn change(lines: &mut Vec<String>, rng: &mut Rng) {
    let at = rng.usize(..lines.len());
    let near = rng.usize(at.saturating_sub(12)..lines.len().min(at + 12));
    match rng.u8(..12) {
        0 => drop(lines.remove(at)),
        1 => lines.swap(at, near),
        2 => lines.insert(near, lines[at].clone()),
        3 => {
            let moved = lines.remove(at);
            lines.insert(near.min(lines.len()), moved);
        }
        4 | 5 => lines.insert(near, with_other_word(&lines[at], &lines[near], rng)),
        _ => lines[at] = with_other_word(&lines[at], &lines[near], rng),
    }
}

/// `line` with one word exchanged for a like one, or for one of `donor`'s.
fn with_other_word(line: &str, donor: &str, rng: &mut Rng) -> String {
    let Some(old) = rng.choice(words(line)) else { return line.to_owned() };
    let own_group = ALIKE.iter().find(|group| group.split(' ').any(|word| word == old));
    let from = match own_group {
        Some(group) if rng.u8(..8) > 0 => group,
        _ if rng.u8(..6) == 0 => ALIKE[rng.usize(..ALIKE.len())],
        _ => donor,
    };
    let new = rng.choice(words(from)).unwrap_or_default();
    let start = old.as_ptr().addr() - line.as_ptr().addr();
    let keeps_old = rng.u8(..12) == 0;
    let (space, rest) = if keeps_old { (" ", start) } else { ("", start + old.len()) };
    format!("{}{new}{space}{}", &line[..start], &line[rest..])
}

fn words(line: &str) -> Vec<&str> {
    let separates = |c: char| !c.is_alphanumeric() && !"_-.@$?".contains(c);
    line.split(separates).filter(|word| !word.is_empty()).collect()
}
