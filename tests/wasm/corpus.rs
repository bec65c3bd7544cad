//! The escape patterns reach exactly their least allocations.

use eggress::Level;
use eggress::formats::wasm::{self, Rewrite};
use eggress::interp::{Interpreter, Outcome};
use eggress::ir::Const;
use libtest_mimic::Trial;

use crate::{CORPUS, optimize, path_in, read, trials};

pub fn trials() -> Vec<Trial> {
    trials![&[CORPUS]; escape_patterns_reach_the_least]
}

fn escape_patterns_reach_the_least() {
    let folder = path_in(CORPUS).join("wasm-escape");
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let (mut reached, mut least) = (Vec::new(), Vec::new());
    for row in table.lines().skip(1) {
        let [name, n, result, before, _, after] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let allocations = |binary: &[u8]| {
            let mut module = read(binary);
            // The reader leaves mutable globals unknown. In these patterns they start as null.
            module.globals.values_mut().for_each(|global| global.initial = Some(Const::Null));
            let (run, _) = module.funcs.iter().find(|(_, function)| function.exported).unwrap();
            let run = Interpreter::new(&module).run(run, &[Const::I32(n.parse().unwrap())]);
            assert_eq!(
                run.observation().outcome,
                Outcome::Returned(vec![result.to_owned()]),
                "{name}"
            );
            run.counts.allocs.to_string()
        };
        let text = std::fs::read_to_string(folder.join(format!("{name}.wat"))).unwrap();
        let original = wasm::assemble(&text).unwrap();
        assert_eq!(allocations(&original), before, "{name}");
        reached.push((
            name,
            allocations(&optimize(read(&original), Level::O2, Rewrite::Improved).bytes),
        ));
        least.push((name, after.to_owned()));
    }
    assert_eq!(reached.len(), 8);
    assert_eq!(reached, least);
}
