//! The `target_features` section. Binaryen refuses a module that uses a feature it does not list.

use wasm_encoder::Encode;
use wasmparser::{BinaryReader, Result, Validator, WasmFeatures};

use super::encoding::read_vector;
use super::update::{Output, Updated};
use crate::formats::wasm::dialect::FEATURES;

pub(in crate::formats::wasm) const SECTION: &str = "target_features";

const USED: u8 = b'+';
const FORBIDDEN: u8 = b'-';

const MULTIPLE_RESULTS: &str = "multivalue";

/// The features that new code can have when the old has not: unboxing gives multiple results, and
/// a rule may bring in any scalar operator.
const ADDABLE: [(&str, WasmFeatures); 2] = [
    (MULTIPLE_RESULTS, WasmFeatures::MULTI_VALUE),
    ("nontrapping-fptoint", WasmFeatures::SATURATING_FLOAT_TO_INT),
];

/// Each feature, after its prefix.
fn read(section: &[u8]) -> Result<Vec<(u8, &str)>> {
    read_vector(&mut BinaryReader::new(section, 0), |it| Ok((it.read_u8()?, it.read_string()?)))
}

pub(in crate::formats::wasm) fn forbids_multiple_results(section: &[u8]) -> bool {
    read(section).is_ok_and(|features| features.contains(&(FORBIDDEN, MULTIPLE_RESULTS)))
}

pub(super) fn update(section: &[u8], output: &Output<'_>) -> Result<Updated> {
    let mut features = read(section)?;
    for (name, feature) in ADDABLE {
        let is_listed = features.iter().any(|&(prefix, it)| it == name && prefix != FORBIDDEN);
        let mut without = Validator::new_with_features(FEATURES - feature);
        if !is_listed && without.validate_all(output.binary).is_err() {
            features.retain(|&(_, it)| it != name);
            features.push((USED, name));
        }
    }
    let mut data = Vec::new();
    features.len().encode(&mut data);
    for (prefix, name) in features {
        data.push(prefix);
        name.encode(&mut data);
    }
    Ok(Updated { data, loss: None })
}
