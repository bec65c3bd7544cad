//! Custom sections, once functions have new indices and new code.
//!
//! No validator reads them, so a stale one passes unseen until the next tool believes it. Each is
//! therefore kept, updated or dropped by its name, as [`TREATMENTS`] says.

pub(super) mod annotations;
mod attributes;
mod encoding;
pub(super) mod features;
pub(super) mod hints;
pub(super) mod names;
mod producers;
pub(super) mod profiled;
pub(super) mod text_hints;
mod update;

use std::borrow::Cow;

use wasm_encoder::{CustomSection, Section};
use wasmparser::{Parser, Payload};

use self::annotations::Subject;
pub(super) use self::update::Output;
use self::update::Updated;

#[derive(Clone, Copy)]
enum Treatment {
    Update(fn(&[u8], &Output<'_>) -> wasmparser::Result<Updated>),
    /// With the reason, as a clause.
    Drop(&'static str),
    /// It names the old source map.
    Replace,
}

pub(super) const SOURCE_MAP_URL: &str = "sourceMappingURL";

const POINTS_INTO_CODE: Treatment = Treatment::Drop("it points into the old code");
const IDENTIFIES_INPUT: Treatment = Treatment::Drop("it holds only for the old bytes");
const UNKNOWN: Treatment = Treatment::Drop("it may hold old indices or offsets");
const ANNOTATIONS: Treatment =
    Treatment::Update(|old, output| annotations::update(old, output, Subject::Calls));
const INLINING: Treatment =
    Treatment::Update(|old, output| annotations::update(old, output, Subject::Inlining));
const BRANCHES: Treatment =
    Treatment::Update(|old, output| annotations::update(old, output, Subject::Branches));

/// The first row that matches counts, and a final `*` matches the rest of a name. A section that
/// has no row is copied.
const TREATMENTS: &[(&str, Treatment)] = &[
    ("name", Treatment::Update(names::update)),
    ("producers", Treatment::Update(producers::update)),
    (features::SECTION, Treatment::Update(features::update)),
    // An annotation can be listed here once its payload is known to hold no index or offset.
    ("binaryen.idempotent", ANNOTATIONS),
    ("binaryen.inline", INLINING),
    ("binaryen.js.called", ANNOTATIONS),
    ("binaryen.removable.if.unused", ANNOTATIONS),
    ("binaryen.*", UNKNOWN),
    (annotations::BRANCH_HINTS, BRANCHES),
    ("metadata.code.inline", INLINING),
    ("metadata.code.*", UNKNOWN),
    ("llvm.func_attr.*", Treatment::Update(attributes::update)),
    ("llvm.*", UNKNOWN),
    (".debug_*", POINTS_INTO_CODE),
    ("external_debug_info", POINTS_INTO_CODE),
    (SOURCE_MAP_URL, Treatment::Replace),
    ("linking", POINTS_INTO_CODE),
    ("reloc.*", POINTS_INTO_CODE),
    // V8's hints for tiering, one for each function in order.
    ("compilationHints", POINTS_INTO_CODE),
    // TeaVM's debug information. What its loader reads starts with `teavm.`.
    ("teavm_*", POINTS_INTO_CODE),
    // A debugger would find the old debug information by it.
    ("build_id", IDENTIFIES_INPUT),
    ("signature", IDENTIFIES_INPUT),
    ("signature_delimiter", IDENTIFIES_INPUT),
];

/// A custom section of the input.
pub(super) struct Custom<'a> {
    pub name: &'a str,
    pub data: Cow<'a, [u8]>,
    /// Where it goes in [`Output::binary`].
    pub offset: usize,
}

/// The binary of `output` with the `sections` in their places, and a warning for each loss.
pub(super) fn insert(output: &Output<'_>, sections: &[Custom<'_>]) -> (Vec<u8>, Vec<String>) {
    let (mut binary, mut warnings) = (Vec::new(), Vec::new());
    let mut done = 0;
    for section in sections {
        let (name, data, offset) = (section.name, &section.data[..], section.offset);
        binary.extend(&output.binary[done..offset]);
        done = offset;
        let shown = name.escape_debug();
        let data = match treatment(name) {
            None => data.into(),
            Some(Treatment::Drop(reason)) => {
                warnings.push(format!("dropped the section `{shown}`: {reason}"));
                continue;
            }
            Some(Treatment::Replace) => {
                let dropped = format!("dropped the section `{shown}`: its map is for the old code");
                let advice = match (output.has_source_map, output.has_source_map_url) {
                    (false, _) => "give the map with `--input-source-map`",
                    (true, false) => "name the new one with `--output-source-map-url`",
                    (true, true) => continue,
                };
                warnings.push(format!("{dropped}; {advice}"));
                continue;
            }
            Some(Treatment::Update(update)) => match update(data, output) {
                Ok(Updated { data, loss }) => {
                    if let Some(loss) = loss {
                        warnings.push(format!("dropped from the section `{shown}`: {loss}"));
                    }
                    data.into()
                }
                Err(error) => {
                    warnings.push(format!("dropped the broken section `{shown}`: {error}"));
                    continue;
                }
            },
        };
        CustomSection { name: name.into(), data }.append_to(&mut binary);
    }
    binary.extend(&output.binary[done..]);
    (binary, warnings)
}

/// A valid `binary` less the custom sections whose names are `unwanted`.
pub(super) fn without(binary: &[u8], unwanted: impl Fn(&str) -> bool) -> Vec<u8> {
    let mut done = wasm_encoder::Module::HEADER.len();
    let mut kept = binary[..done].to_vec();
    for payload in Parser::new(0).parse_all(binary).flatten() {
        let Some((_, range)) = payload.as_section() else { continue };
        if !matches!(&payload, Payload::CustomSection(section) if unwanted(section.name())) {
            kept.extend(&binary[done..range.end as usize]);
        }
        done = range.end as usize;
    }
    kept
}

/// Whether the section called `name` stays true when functions get other code under their indices.
pub(super) fn holds_for_any_code(name: &str) -> bool {
    matches!(name, "name" | "producers") || treatment(name).is_none()
}

fn treatment(name: &str) -> Option<Treatment> {
    let matches = |pattern: &str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == pattern,
    };
    TREATMENTS.iter().find(|(pattern, _)| matches(pattern)).map(|&(_, treatment)| treatment)
}
