//! Runs one pass at a time, and shows the code after each.

use std::error::Error;

use eggress::formats::eir;
use eggress::ir::Module;
use eggress::{Optimizer, Pass};

fn main() -> Result<(), Box<dyn Error>> {
    let mut module: Module = eir::parse(include_str!("programs/boxed_loop.eir"))?;
    for pass in [Pass::Phis, Pass::Regions] {
        Optimizer::new().passes([pass]).optimize(&mut module)?;
        let text: String = eir::print(&module);
        println!("// after {pass}\n{text}");
        assert_eq!(text.contains("malloc"), pass == Pass::Phis);
    }
    Ok(())
}
