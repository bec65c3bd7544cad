//! Looks at the e-graph that a run used for its hottest region, and writes it for other tools.

use std::error::Error;

use eggress::Optimizer;
use eggress::formats::eir;
use eggress::region::SaturatedRegion;

fn main() -> Result<(), Box<dyn Error>> {
    let mut module = eir::parse(include_str!("programs/sums.eir"))?;
    let report = Optimizer::new().trace().optimize(&mut module)?;
    let (_, regions) = report.regions.first().ok_or("there is no function")?;
    let hottest: &SaturatedRegion = regions.first().ok_or("no region was saturated")?;

    for (number, class) in hottest.classes.iter().enumerate() {
        for node in class.nodes.iter().filter(|node| node.is_extracted) {
            eprintln!("#{number} {:?} is {} {:?}", class.names, node.op, node.operands);
        }
    }
    hottest.proofs.iter().for_each(|proof| eprint!("{proof}"));
    // extraction-gym and the e-graph visualizers read this.
    print!("{}", hottest.json());

    let mut nodes = hottest.classes.iter().flat_map(|class| &class.nodes);
    assert!(nodes.any(|node| node.op == "getfield" && !node.is_extracted));
    Ok(())
}
