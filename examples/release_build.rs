//! Optimizes WebAssembly for size, and carries its source map and its names over.

use std::error::Error;

use eggress::formats::Written;
use eggress::formats::wasm::{self, SourceMap, WriteOptions};
use eggress::ir::Module;
use eggress::report::Explanation;
use eggress::{Level, Optimizer};

const APP: &str = r#"(module
  (type $box (struct (field i32)))
  (func $open (param (ref $box)) (result i32) (struct.get $box 0 (local.get 0)))
  (func $run (export "run") (param i32) (result i32) (call $open (struct.new $box (local.get 0))))
  (func $wrap (export "wrap") (param i32) (result anyref) (struct.new $box (local.get 0))))"#;
const MAP: &str = r#"{"version": 3, "sources": ["app.src"], "names": [], "mappings": "AAAA"}"#;

fn main() -> Result<(), Box<dyn Error>> {
    let input: Module = wasm::parse(APP)?;
    let map = SourceMap::read(MAP.as_bytes())?;
    let mut module = input.clone();
    let optimizer = Optimizer::new().level(Level::Os).no_inline("wr*").skip("wrap");
    let report = optimizer.optimize(&mut module)?;

    let options = WriteOptions::new().source_map(map.clone()).source_map_url("app.wasm.map");
    let written = wasm::write_with(&module, &options)?;
    let Written { bytes, source_map, symbol_map, .. } = &written;
    println!("{} bytes\n{}\n{symbol_map}", bytes.len(), source_map.as_deref().unwrap_or_default());

    let explanation = Explanation::new(&input, &module, &report, optimizer.rule_set());
    let survivors = explanation.written(&written).source_map(&map).survivors(10);
    for survivor in &survivors {
        println!("{} stays in {} because {}", survivor.ty, survivor.function, survivor.obstacle);
    }
    assert!(symbol_map == "0:run\n1:wrap\n" && survivors.len() == 1);
    Ok(())
}
