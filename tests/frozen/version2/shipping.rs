//! Source maps, symbols and counting modules.

use eggress::Optimizer;
use eggress::formats::wasm::{self, Rewrite, SourceMap, WriteOptions};
use eggress::report::Explanation;

const APP: &str = r#"(module
  (type $box (struct (field i32)))
  (func $wrap (export "wrap") (param i32) (result anyref) (struct.new $box (local.get 0))))"#;
const MAP: &[u8] = br#"{"version": 3, "sources": ["app.src"], "names": [], "mappings": "AAIE"}"#;

#[test]
fn positions_and_names_are_carried_over() {
    let (input, map) = (wasm::parse(APP).unwrap(), SourceMap::read(MAP).unwrap());
    assert_eq!(map.locate(40).as_deref(), Some("app.src:5:3"));
    assert!(SourceMap::read(b"{}").is_err() && input.target.open_nans);

    let (mut output, optimizer) = (input.clone(), Optimizer::new());
    let report = optimizer.optimize(&mut output).unwrap();
    let options = WriteOptions::new().rewrite(Rewrite::All).source_map(map.clone()).source_map_url("new.map").threads(1);
    let written = wasm::write_with(&output, &options).unwrap();
    assert!(written.symbol_map == "0:wrap\n" && written.rewritten == 1);
    assert!(written.bytes.windows(7).any(|bytes| bytes == b"new.map"));
    let moved = SourceMap::read(written.source_map.as_ref().unwrap().as_bytes()).unwrap();
    assert!((0..written.bytes.len() as u32).any(|offset| moved.locate(offset) == map.locate(40)));
    assert_eq!(wasm::write_with(&output, &WriteOptions::default()).unwrap().source_map, None);

    let explanation = Explanation::new(&input, &output, &report, optimizer.rule_set());
    assert!(explanation.written(&written).source_map(&map).text().contains("app.src:5:3"));
}

#[test]
fn a_counting_module_exports_its_profile() {
    let counting = wasm::instrument(&wasm::assemble(APP).unwrap()).unwrap();
    let text = wasm::print(&counting).unwrap();
    assert!(text.contains(r#"(export "eggress.profile" (memory"#) && text.contains(r#"(export "wrap""#));
    assert!(wasm::read(&counting).is_ok() && wasm::instrument(b"\0asm").is_err());
}
