//! Counts a run, optimizes with that profile, and runs other work on the result.

use std::error::Error;

use eggress::Optimizer;
use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::Const;
use eggress::profile::Profile;
use eggress::report::Explanation;

fn main() -> Result<(), Box<dyn Error>> {
    let input = eir::parse(include_str!("programs/methods.eir"))?;
    let main = input.func_named("main").ok_or("no @main")?;
    let training = Interpreter::new(&input).profile().run(main, &[Const::I64(200)]);
    let file = training.profile.ok_or("no profile")?.to_bytes();

    let profile = Profile::read(&file)?;
    for (&pos, runs) in &profile.calls {
        println!("the call at {pos} ran {runs} times: {:?}", profile.commonest_targets(pos));
    }
    let (mut output, optimizer) = (input.clone(), Optimizer::new().profile(profile));
    let report = optimizer.optimize(&mut output)?;
    let share = Explanation::new(&input, &output, &report, optimizer.rule_set()).removed_share();
    println!("about {:.0}% of its allocations went", share.unwrap_or(0.0) * 100.0);

    let [before, after] =
        [&input, &output].map(|it| Interpreter::new(it).run(main, &[Const::I64(1000)]));
    println!("{} allocations became {}", before.counts.allocs, after.counts.allocs);
    assert!(before.output == after.output && after.counts.allocs * 20 < before.counts.allocs);
    Ok(())
}
