//! Reads what became of each allocation, and how often each rule fired, as data.

use std::error::Error;

use eggress::flow::Fate;
use eggress::formats::eir;
use eggress::ir::Module;
use eggress::{Optimizer, Stats};

fn main() -> Result<(), Box<dyn Error>> {
    let mut module: Module = eir::parse(include_str!("programs/rare_escape.eir"))?;
    let stats: Stats = Optimizer::new().optimize(&mut module)?.stats;
    println!("{} operations became {}", stats.ops_before, stats.ops_after);
    for remark in &stats.remarks {
        println!("line {}: a {} is {:?}", remark.pos.line, remark.ty, remark.fate);
        for cause in &remark.causes {
            println!("  line {} needs it: {}", cause.pos.line, cause.reason.name());
        }
    }
    for (rule, times) in &stats.rules {
        println!("{times:4} {rule}");
    }
    assert!(stats.remarks.iter().any(|remark| remark.fate == Fate::Delayed));
    Ok(())
}
